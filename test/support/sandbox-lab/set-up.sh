# Process 1 of a lab. It runs as root of new mount, network and process namespaces, so the machine stays as it is.
# Usage: set-up.sh CHECKOUT NODE_PREFIX NODE_IN_PREFIX
set -eu

# These may lie under a folder that is about to be covered, or that an ordinary user cannot enter.
exec 4<"$1/src" 5<"$1/test" 6<"$1/node_modules" 7<"$1/package.json" 8<"$2"
resolver=$(readlink -m /etc/resolv.conf)
for folder in /tmp /var/tmp /run; do mount -t tmpfs -o mode=1777 lab $folder; done
lab=/run/lab
mkdir -p $lab/src $lab/test $lab/node_modules $lab/node
touch $lab/package.json
fd=4
for name in src test node_modules package.json node; do
  mount --no-canonicalize --rbind /proc/self/fd/$fd $lab/$name
  fd=$((fd + 1))
done
exec 4<&- 5<&- 6<&- 7<&- 8<&-

replace() {
  echo "$2" >"$lab/${1##*/}"
  case $1 in /run/*) mkdir -p "${1%/*}" && touch "$1" ;; esac
  mount --bind "$lab/${1##*/}" "$1"
}
replace "$resolver" "nameserver 10.77.0.2"
replace /etc/nsswitch.conf "hosts: files dns"
replace /etc/hosts "192.168.77.2 nas.example.test"
replace /etc/shadow "canary"

# The machine's own device may be for root alone. Only the real root can make another.
if [ -e /dev/net/tun ] && mknod -m 666 $lab/tun c 10 200 2>/dev/null; then mount --bind $lab/tun /dev/net/tun; fi

# Every test address is at the far end of one cable, and there is no route to anywhere else.
ip netns add outside
outside="nsenter --net=/run/netns/outside"
ip link add lab type veth peer name far netns outside
ip link set lo up
ip link set lab up
ip address add 203.0.113.1/24 dev lab
$outside ip link set far up
$outside ip address add 203.0.113.10/24 dev far
for address in 203.0.113.11 10.77.0.2 10.0.2.77 192.168.77.2 169.254.77.2; do
  $outside ip address add $address/32 dev far
  ip route add $address dev lab
done

$outside "$lab/node/$3" --liftoff-only $lab/test/support/sandbox-lab/test-host.ts outside &
"$lab/node/$3" --liftoff-only $lab/test/support/sandbox-lab/test-host.ts &

# The lab, with all that is in it, ends when the test closes stdin. Until then this shell reaps orphans.
cat >/dev/null
exit
