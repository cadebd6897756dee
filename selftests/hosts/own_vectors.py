#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Print one handshake of each generation, as vectors for vectors_test.c.

This follows the handshake binding's text and shares no code with the product:
hashes come from Python's own library, and AES-GCM and Ed25519 from
`cryptography`.  The KEM is outside the key schedule, so its values are patterns.
"""
import hashlib
import hmac
import json
import struct

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

CLIENT, SERVER = 0, 1
ED25519 = b"\x08\x07"
CHOICES = [(0x01, b"\x01"), (0x03, b"\x11\xec"), (0x05, ED25519), (0x0c, b"\x00\x01")]


def pattern(name: str, size: int) -> bytes:
    return hashlib.shake_128(name.encode()).digest(size)


def mac(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")


def expand(secret: bytes, label: str, context: bytes = b"", size: int = 32) -> bytes:
    name = b"n-pamp " + label.encode()
    info = struct.pack(">HB", size, len(name)) + name + bytes([len(context)]) + context
    return mac(secret, info + b"\x01")[:size]


def traffic_key(secret: bytes, sender: int) -> tuple[bytes, bytes]:
    """The key and IV of epoch 0 on Control, with AES-256-GCM."""
    traffic = expand(secret, "traffic", struct.pack(">BQHH", sender, 0, 1, 0))
    return expand(traffic, "key"), expand(traffic, "iv", size=12)


def crc32c(data: bytes) -> int:
    crc = 0xffffffff
    for octet in data:
        crc ^= octet
        for _ in range(8):
            crc = crc >> 1 ^ (0x82f63b78 if crc & 1 else 0)
    return crc ^ 0xffffffff


def frame(kind: int, body: bytes, key: tuple[bytes, bytes] | None = None) -> str:
    """Frame 0 on Control, whose nonce is the IV itself."""
    head = b"NPAM" + struct.pack(">BHHQI", 0x22 if key else 0x20, kind, 0, 0,
                                 len(body) + (16 if key else 0))
    if key:
        body = AESGCM(key[0]).encrypt(key[1], body, head)
    return (head + struct.pack(">I", crc32c(head)) + bytes(11) + body).hex()


class Transcript:
    """Each frame's type, and then its TLVs."""

    def __init__(self) -> None:
        self.octets = b""
        self.body = b""

    def begin(self, kind: int) -> None:
        self.octets += struct.pack(">H", kind)
        self.body = b""

    def add(self, kind: int, value: bytes) -> None:
        tlv = struct.pack(">HH", kind, len(value)) + value
        self.octets += tlv
        self.body += tlv

    def hash(self) -> bytes:
        return hashlib.sha256(self.octets).digest()


def handshake(generation: int) -> dict[str, object]:
    names = ["client", "server"]
    seeds = [pattern(name, 32) for name in names]
    kem = [pattern("share", 1216), pattern("ciphertext", 1120)]
    shared = pattern("secret", 64)
    transcript = Transcript()
    frames = {}

    for side in CLIENT, SERVER:
        transcript.begin(0x0100 + side)
        for kind, value in [*CHOICES, (0x07, kem[side])]:
            transcript.add(kind + side, value)
        frames[f"{names[side]}_hello"] = frame(0x0100 + side, transcript.body)

    secret = mac(bytes(32), shared)
    own = [expand(secret, label, transcript.hash()) for label in ("c hs", "s hs")]
    for side, kind in (SERVER, 0x0102), (CLIENT, 0x0103):
        identity = Ed25519PrivateKey.from_private_bytes(seeds[side])
        context = f"N-PAMP/{generation}, {names[side]} CertificateVerify\0".encode()
        transcript.begin(kind)
        transcript.add(0x09, identity.public_key().public_bytes(
            serialization.Encoding.Raw, serialization.PublicFormat.Raw))
        transcript.add(0x0a, ED25519 + identity.sign(b" " * 64 + context + transcript.hash()))
        proved = transcript.hash()
        transcript.add(0x0b, mac(expand(own[side], "finished"), proved))
        frames[f"{names[side]}_auth"] = frame(kind, transcript.body, traffic_key(own[side], side))

    master = expand(secret, "master", proved)
    key, iv = traffic_key(master, SERVER)
    return {
        "inputs": {
            "client_identity_ed25519_seed": seeds[CLIENT].hex(),
            "server_identity_ed25519_seed": seeds[SERVER].hex(),
            "kem_share": kem[CLIENT].hex(),
            "combined_secret": shared.hex(),
        },
        "expected": {
            "kem": {"kem_ciphertext": kem[SERVER].hex()},
            "frames": frames,
            "secrets": {"handshake_secret": secret.hex(), "master_secret": master.hex(),
                        "app_s2c_key": key.hex(), "app_s2c_iv": iv.hex()},
        },
    }


print(json.dumps({generation: handshake(generation) for generation in (2, 3)}))
