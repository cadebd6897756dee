# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154
# What every guest has in common.  Source it after lib.sh.

emulator=qemu-system-x86_64 console=ttyS0
board=(-M q35 -m 2G -nodefaults -nic none -display none)
# On a real machine udev loads these for the CPU, if the kernel has them.
cpu_modules=(aesni_intel sha256_ssse3)
# QEMU 7.2 computes VAES wrongly; without ERMS and FSRM, copies count in words.
accelerator=(-accel tcg -cpu 'max,-erms,-fsrm,-vaes')
# What a guest's console must not show.
trouble='WARNING:|BUG:|UBSAN:|Oops|Kernel panic|Call Trace:|INFO: task|kmemleak: .* leak'

# This CPU has the instructions for AES and runs 32-bit programs.  It has no pointer
# authentication, which is slow to emulate.
use_arm64()
{
	emulator=qemu-system-aarch64 console=ttyAMA0
	board=(-M virt "${board[@]:2}")
	accelerator=(-accel tcg -cpu neoverse-n1)
	cpu_modules=(aes_ce_blk ghash_ce sha2_ce)
}

# use_kvm_if_it_works VMLINUZ
# /dev/kvm can exist and not work.  A kernel with no root panics, and so exits.
use_kvm_if_it_works()
{
	local kvm=(-accel kvm -cpu host) verdict

	[ -w /dev/kvm ] || return 0
	verdict=$cache/kvm-$(</proc/sys/kernel/random/boot_id)
	if [ ! -e "$verdict" ]; then
		timeout 10 qemu-system-x86_64 "${kvm[@]}" "${board[@]}" -no-reboot -kernel "$1" \
			-serial stdio -append 'console=ttyS0 panic=-1' </dev/null 2>&1 |
			grep -c 'Unable to mount root' >"$verdict.$$" || true
		# Another guest may be starting, and must not find half a verdict.
		mv "$verdict.$$" "$verdict"
	fi
	[ "$(<"$verdict")" = 0 ] || accelerator=("${kvm[@]}")
}
