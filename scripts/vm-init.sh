#!/busybox sh
# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# The first process of the machine that vm.sh starts: mounts the host's files and runs the command.
/busybox mkdir -p /bin /proc /host /exchange
/busybox --install -s /bin
export PATH=/bin
set -e
mount -t proc proc /proc
checkout=$(cat /checkout)
rm /checkout # or mount takes the tag of that name for a disk image

share() { # TAG FOLDER OPTIONS
	mkdir -p "$2"
	mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}

share exchange /exchange cache=none
share host /host ro,cache=loose
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t debugfs debugfs /host/sys/kernel/debug 2>/dev/null || true
mount -t devtmpfs dev /host/dev
mkdir /host/dev/shm /host/dev/pts
mount -t devpts devpts /host/dev/pts
for folder in dev/shm tmp; do
	mount -t tmpfs tmpfs /host/$folder
done
ln -s /proc/self/fd /host/dev/fd
ln -s fd/0 /host/dev/stdin
ln -s fd/1 /host/dev/stdout
ln -s fd/2 /host/dev/stderr
share checkout "/host$checkout" cache=loose
cp /command /host/tmp/.command
mount --bind /host/dev /dev

# Output goes through pipes, so that a real-time task does not wait for the host when it prints.
mkfifo /out /err
cat /out >>/exchange/out &
cat /err >>/exchange/err &
status=0
env -i HOME=/tmp LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1 \
	PATH="$checkout/.venv/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
	/bin/setsid /bin/chroot /host /usr/bin/env -C "$checkout" bash /tmp/.command \
	</dev/null >/out 2>/err || status=$?

# What the command left running holds the pipes open.
set +e
for process in /proc/[0-9]*; do
	# shellcheck disable=SC3013 # BusyBox has -ef, and starting a program for each thread is slow
	[ ! "$process/root" -ef /host ] || kill -KILL "${process#/proc/}"
done 2>/dev/null
wait
! grep -qs 'debug_locks: *0' /proc/lockdep_stats || echo '<3>BUG: lockdep has turned itself off' >/dev/kmsg
sync
echo $status >/exchange/status
reboot -f
