# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)

name: npamp
protocol: genetlink
uapi-header: linux/npamp_netlink.h

doc: |
  Configuration and inspection of AF_NPAMP in one network namespace. Every
  command needs CAP_NET_ADMIN in the initial user namespace. A refusal carries
  an extended ack. Classes, effects and reasons are the enums of linux/npamp.h.

attribute-sets:
  -
    name: agreement
    attributes:
      -
        name: name
        type: string
        doc: Up to 31 letters, digits and "._-:/".
      -
        name: id
        type: u16
        doc: The protocol_id.
      -
        name: class
        type: u8
        doc: enum npamp_class; optional for the names nlip and lmos.
      -
        name: peer
        type: string
        multi-attr: true
        doc: If there are any, it is for no other remote peer. Up to 64.
  -
    name: socket
    attributes:
      -
        name: pad
        type: pad
      -
        name: id
        type: u64
        doc: Never reused in the namespace.
      -
        name: inode
        type: u64
        doc: As in /proc/PID/fd; absent until the socket is accepted.
      -
        name: uid
        type: u32
      -
        name: pid
        type: u32
        doc: The caller of listen, connect, accept or socketpair.
      -
        name: state
        type: u8
        doc: TCP_CLOSE, TCP_LISTEN, TCP_SYN_SENT, TCP_ESTABLISHED, or TCP_CLOSE_WAIT once the peer has gone.
      -
        name: local
        type: binary
        doc: struct sockaddr_npamp.
      -
        name: remote
        type: binary
        doc: struct sockaddr_npamp.
      -
        name: peer-id
        type: u64
        doc: The id of the other end, if it is on this host.
      -
        name: record-mode
        type: flag
      -
        name: draining
        type: flag
      -
        name: max-effect
        type: u8
      -
        name: protocol
        type: string
        multi-attr: true
      -
        name: requests-out
        type: u32
        doc: Open exchanges that this end requested.
      -
        name: requests-in
        type: u32
      -
        name: recv-queue
        type: u32
        doc: Messages waiting to be read; for a listener, connections.
      -
        name: send-queue
        type: u32
        doc: Octets charged against SO_SNDBUF.
      -
        name: peer
        type: string
        doc: The name of the other host in the peer list.
      -
        name: send-epoch
        type: u64
        doc: Key updates on the Bridge channel so far.
      -
        name: recv-epoch
        type: u64
  -
    name: refusals
    attributes:
      -
        name: pad
        type: pad
      -
        name: reason
        type: u16
      -
        name: count
        type: u64
  -
    name: stats
    attributes:
      -
        name: pad
        type: pad
      -
        name: refusals
        type: nest
        nested-attributes: refusals
        multi-attr: true
        doc: One for each reason that has occurred.
      -
        name: sockets
        type: u64
        doc: This and the next three count objects that exist now.
      -
        name: associations
        type: u64
      -
        name: exchanges
        type: u64
      -
        name: buffers
        type: u64
      -
        name: requests
        type: u64
        doc: This and the rest count from the namespace's creation.
      -
        name: responses
        type: u64
      -
        name: notifications
        type: u64
      -
        name: errors
        type: u64
      -
        name: events
        type: u64
      -
        name: ends
        type: u64
      -
        name: cancels
        type: u64
      -
        name: resumes
        type: u64
      -
        name: payload-bytes
        type: u64
      -
        name: deadlines
        type: u64
      -
        name: aborts
        type: u64
        doc: Exchanges that the kernel ended, deadlines included.
      -
        name: discards
        type: u64
        doc: Messages dropped because they were cancelled, withdrawn, replayed or matched nothing.
      -
        name: frames-dropped
        type: u64
        doc: Frames of a channel or type that is not carried.
      -
        name: handshakes
        type: u64
      -
        name: handshake-failures
        type: u64
      -
        name: key-updates
        type: u64
        doc: Sent and received.
  -
    name: prefix
    attributes:
      -
        name: address
        type: binary
        doc: 4 octets for IPv4, 16 for IPv6.
      -
        name: length
        type: u8
  -
    name: peer
    attributes:
      -
        name: name
        type: string
      -
        name: key
        type: binary
        multi-attr: true
        doc: An Ed25519 public key, 32 octets. No two peers share one.
      -
        name: prefix
        type: nest
        nested-attributes: prefix
        multi-attr: true
        doc: Where this host may connect to the peer. Its own connections may come from anywhere.
  -
    name: peers
    attributes:
      -
        name: peer
        type: nest
        nested-attributes: peer
        multi-attr: true
  -
    name: handshake
    attributes:
      -
        name: pad
        type: pad
      -
        name: id
        type: u64
      -
        name: fd
        type: u32
        doc: The connected TCP socket, now a descriptor of the caller.
      -
        name: server
        type: flag
        doc: This host accepted the connection.
      -
        name: key
        type: binary
        doc: The public key that the other host has proved, 32 octets.
      -
        name: reason
        type: u16
        doc: enum npamp_reason; present only if the handshake failed.
      -
        name: master
        type: binary
        doc: The master secret, 32 octets.
      -
        name: input
        type: binary
        doc: TLS plaintext that the daemon read beyond the last handshake frame.

operations:
  list:
    -
      name: agreement-new
      doc: Bind a name and a protocol_id to a class.
      attribute-set: agreement
      flags: [ admin-perm ]
      do:
        request:
          attributes: &agreement
            - name
            - id
            - class
            - peer
    -
      name: agreement-del
      doc: Delete an agreement, and end its open exchanges with an error.
      attribute-set: agreement
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - name
    -
      name: agreement-get
      doc: List the agreements in order of id.
      attribute-set: agreement
      flags: [ admin-perm ]
      dump:
        reply:
          attributes: *agreement
    -
      name: socket-get
      doc: List the sockets in order of id.
      attribute-set: socket
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - id
            - inode
            - uid
            - pid
            - state
            - local
            - remote
            - peer-id
            - record-mode
            - draining
            - max-effect
            - protocol
            - requests-out
            - requests-in
            - recv-queue
            - send-queue
            - peer
            - send-epoch
            - recv-epoch
    -
      name: stats-get
      doc: Read the counters.
      attribute-set: stats
      flags: [ admin-perm ]
      do:
        reply:
          attributes:
            - refusals
            - sockets
            - associations
            - exchanges
            - buffers
            - requests
            - responses
            - notifications
            - errors
            - events
            - ends
            - cancels
            - resumes
            - payload-bytes
            - deadlines
            - aborts
            - discards
            - frames-dropped
            - handshakes
            - handshake-failures
            - key-updates
    -
      name: peers-set
      doc: Replace the peer list. An association whose key has left its peer ends.
      attribute-set: peers
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - peer
    -
      name: daemon-attach
      doc: |
        Make this netlink socket the namespace's handshake daemon until it
        closes, which fails the handshakes in progress. EBUSY if there is one.
      attribute-set: handshake
      flags: [ admin-perm ]
      do:
        request:
          attributes: []
    -
      name: handshake-ready
      doc: Sent to the attached socket when handshake-accept has a connection.
      attribute-set: handshake
      event:
        attributes: []
    -
      name: handshake-accept
      doc: Take the oldest connection that awaits a handshake, or get EAGAIN.
      attribute-set: handshake
      flags: [ admin-perm ]
      do:
        reply:
          attributes:
            - id
            - fd
            - server
    -
      name: handshake-verify
      doc: |
        Ask whether the owner of a key is acceptable on this connection.
        EKEYREJECTED fails the handshake, and so completes it.
      attribute-set: handshake
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - id
            - key
    -
      name: handshake-done
      doc: |
        Complete a handshake: with a reason, or after handshake-verify with kTLS
        on in both directions and the master secret. ENOENT if the kernel has
        given it up, in which case it has also shut the TCP socket down.
      attribute-set: handshake
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - id
            - reason
            - master
            - input
