#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Runs a command of this checkout in QEMU, under a kernel that kernel.sh has built.
set -euo pipefail

usage() {
	cat <<'EOF'
Usage: scripts/vm.sh [OPTION...] 'SHELL COMMAND'
       scripts/vm.sh [OPTION...] -- PROGRAM [ARGUMENT...]

  --kernel VARIANT  debug (the default), kasan, rt, release or unpatched
  --cpus N          1 to 8, in two sockets if N is even (default 4)
  --in-turns        the CPUs share one thread of the host: quicker on a host with fewer cores
  --icount          one CPU, whose clock counts instructions: 1 ns each
  --timeout S       seconds of the host's time (default 600)
  --boot TEXT       more arguments for the kernel
  --log FILE        keeps the kernel's console

The command runs as root in the checkout, which it may write to. It sees the host's other files
read-only, an empty /tmp, and no network. The exit status is the command's, or 124 at the time
limit, or 125 if the kernel warned or the machine failed.
EOF
}

die() {
	echo "vm: $*" >&2
	exit 125
}

kernel=debug cpus=4 threads=multi icount=false timeout=600 boot='' log='' command=''
while [ $# != 0 ]; do
	case $1 in
	--kernel | --cpus | --timeout | --boot | --log)
		[ $# -ge 2 ] || die "$1 needs a value: see --help"
		printf -v "${1#--}" %s "$2"
		shift 2
		;;
	--in-turns) threads=single && shift ;;
	--icount) icount=true && shift ;;
	-h | --help) usage && exit ;;
	--)
		[ $# = 1 ] || printf -v command '%q ' exec "${@:2}"
		break
		;;
	-*) die "there is no option $1: see --help" ;;
	*)
		[ $# = 1 ] || die "quote the command as one argument, or put -- before it"
		command=$1 && shift
		;;
	esac
done
[ -n "$command" ] || die "give a command, as in: make vm CMD='cat /proc/litmus/plugins/loaded'"
[[ $cpus =~ ^[1-8]$ ]] || die "the number of CPUs must be from 1 to 8, not '$cpus'"
[[ $timeout =~ ^[1-9][0-9]{0,6}$ ]] || die "the time limit must be whole seconds, not '$timeout'"
[ -z "$log" ] || log=$(realpath -m -- "$log")
cd -P "$(dirname "$0")/.."
image=build/kernel/$kernel/image
[ -e "$image" ] || die "there is no $image: run make kernel VARIANT=$kernel"
for program in qemu-system-x86_64 busybox; do
	command -v $program >/dev/null || die "$program is missing: run scripts/setup.sh vm"
done

work=$(mktemp -d)
# shellcheck disable=SC2317 # the trap calls it
clean_up() {
	[ -z "${qemu:-}" ] || kill "$qemu" 2>/dev/null || true
	[ -z "$log" ] || cp "$work/console" "$log" || true
	rm -rf "$work"
}
trap clean_up EXIT

# The command travels as a file, so no shell or kernel parses it on the way.
mkdir -p "$work"/{exchange,initramfs/dev}
touch "$work"/{console,exchange/{out,err}}
cp "$(command -v busybox)" "$work/initramfs/busybox"
install -m 755 scripts/vm-init.sh "$work/initramfs/init"
printf %s "$PWD" >"$work/initramfs/checkout"
printf '%s\n' "$command" >"$work/initramfs/command"
(cd "$work/initramfs" && find . | busybox cpio -o -H newc -R 0:0 >../initramfs.cpio 2>/dev/null)

# A busy host stops virtual CPUs for seconds, which the kernel must not take for broken clocks.
arguments='console=ttyS0 loglevel=5 panic=-1 oops=panic no_timer_check tsc=reliable'
arguments+=' rcupdate.rcu_cpu_stall_timeout=120'
if $icount; then
	machine=(-accel 'tcg,thread=single' -icount 'shift=0,sleep=off' -smp 1)
	# This clock leaps ahead while the machine waits for the host's files.
	arguments+=' sysctl.kernel.hung_task_timeout_secs=0'
else
	# These kernels patch their code as they run, and QEMU 7's threads may miss that.
	[[ ! $kernel =~ ^(release|unpatched)$ ]] || threads=single
	machine=(-accel "tcg,thread=$threads" -smp "$cpus,sockets=$((2 - cpus % 2)),threads=1")
fi
share() { # TAG FOLDER [OPTION]
	machine+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:+,$3}")
}
share host / readonly=on
share checkout "$PWD"
share exchange "$work/exchange"

mkfifo "$work/keyboard"
exec 3<>"$work/keyboard"
# The older chipset routes interrupts with a program, which takes seconds to run under lockdep.
# The outer limit ends the machine even if this script is killed.
timeout -s KILL $((timeout + 30)) qemu-system-x86_64 -nodefaults -no-user-config -display none \
	-nic none -no-reboot -machine q35,sata=off,smbus=off -cpu Westmere -m 2G "${machine[@]}" \
	-serial mon:stdio -kernel "$image" -initrd "$work/initramfs.cpio" -append "$arguments $boot" \
	<&3 >"$work/console" 2>&1 &
qemu=$!
tail -c +1 -f -s 0.2 --pid=$qemu "$work/exchange/out" &
tail -c +1 -f -s 0.2 --pid=$qemu "$work/exchange/err" >&2 &

timed_out=false
if ! timeout --foreground "$timeout" tail -f -s 0.2 --pid=$qemu /dev/null; then
	timed_out=true
	for key in w l; do # SysRq: the blocked tasks, and what each CPU is doing
		printf '\001b8' >&3 && sleep 0.3
		printf '\001b%s' $key >&3 && sleep 1.5
	done
	kill $qemu 2>/dev/null || true
fi
wait
qemu=

warning='WARNING:|BUG:|Oops|Kernel panic|UBSAN:|INFO: (task|rcu|trying)|rcu: INFO|\] BUG |Call Trace:'
if $timed_out; then
	tail -n 300 "$work/console" >&2
	echo "vm: the command ran past its $timeout s: raise TIMEOUT (or --timeout) if it needs more" >&2
	exit 124
elif grep -aqE "$warning" "$work/console"; then
	grep -aE -m 1 -B 5 -A 300 "$warning" "$work/console" >&2
	die "the kernel warned, as shown above"
elif [ ! -s "$work/exchange/status" ]; then
	tail -n 40 "$work/console" >&2
	die "the machine stopped before the command had ended"
fi
exit "$(cat "$work/exchange/status")"
