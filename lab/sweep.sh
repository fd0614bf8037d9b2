#!/bin/sh
# Waits for end of input, then removes every site whose name starts with $2 from directory $1.
# The input is a pipe from the run that owns the sites, so they go however that run ends.
cat >/dev/null
: "${1:?}" "${2:?}"

cgroups=$(find /sys/fs/cgroup -maxdepth 2 -type d -name "$2*")
for _ in $(seq 200); do
	[ -n "$cgroups" ] || break
	find $cgroups -name cgroup.procs -exec cat {} + | xargs -r kill -KILL
	find $cgroups -depth -type d -exec rmdir {} + && break
	sleep 0.05
	cgroups=$(find /sys/fs/cgroup -maxdepth 2 -type d -name "$2*")
done
for namespace in /run/netns/"$2"*; do
	ip netns delete "${namespace##*/}"
done
for site in "$1/$2"*; do
	umount --lazy "$site"
	rmdir "$site"
done
exit 0
