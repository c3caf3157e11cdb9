# Runs in a sandbox's network namespace: opens listening sockets there, hands them to the daemon, and ends.
# Arguments: ARCHITECTURE OWN_ADDRESS SOCKADDR...
# Descriptor 5 is Node's channel. With OWN_ADDRESS, the sandbox's IPv4 address, refusals.pl is on descriptor 6 and gets a tap.
my ($sendmsg, $own_address) = (shift eq "arm64" ? 211 : 46, shift);
my ($socket_level, $rights, $stream, $datagram, $non_blocking) = (1, 1, 1, 2, 2048);

sub hand_over {
  my ($to, $text, @fds) = @_;
  my $data = pack "P Q", $text, length $text;
  my $control = pack "Q i i i* x!8", 16 + 4 * @fds, $socket_level, $rights, @fds;
  my $message = pack "x16 P Q P Q x8", $data, 1, $control, length $control;
  syscall($sendmsg, $to, $message, 0) > 0;
}

open my $channel, "<&=", 5 or die "channel: $!\n";
for my $address (map { pack "H*", $_ } @ARGV) {
  socket(my $listener, unpack("S", $address), $stream | $non_blocking, 0) or die "socket: $!\n";
  bind($listener, $address) && listen($listener, 1024) or die "listen: $!\n";
  # This is what `process.send("", server)` writes, and Node acknowledges it with a line.
  hand_over(5, qq({"cmd":"NODE_HANDLE","type":"net.Server","msg":""}\n), fileno $listener) or die "sendmsg: $!\n";
  readline $channel;
}
exit unless $own_address;

# The tap shows each attempt that the routes have turned back to the loopback device. They refuse just the same without it.
my ($packet_family, $ipv4, $loopback, $attach_filter) = (17, 0x800, 1, 26);
# Classic BPF, as operation, skip if true, skip if false, value. It keeps first packets, and spares the rest a copy.
my $filter = pack "(SCCL)*", (
  0x20, 0,  0, 16,              # the destination
  0x15, 10, 0, unpack("N", pack "C4", split /\./, $own_address),
  0x74, 0,  0, 24,              # its first byte
  0x15, 8,  0, 127,
  0x30, 0,  0, 9,               # the protocol
  0x15, 5,  0, 17,              # UDP
  0x15, 0,  5, 6,               # TCP
  0xb1, 0,  0, 0,               # the header's length
  0x50, 0,  0, 13,              # TCP's flags
  0x54, 0,  0, 0x12,            # SYN and ACK
  0x15, 0,  1, 0x02,            # SYN alone
  0x06, 0,  0, 64,              # keep the headers
  0x06, 0,  0, 0,               # drop
);
socket(my $tap, $packet_family, $datagram | $non_blocking, 0) or exit;
setsockopt($tap, $socket_level, $attach_filter, pack "S x![P] P", length($filter) / 8, $filter) or exit;
bind($tap, pack "S n i x12", $packet_family, $ipv4, $loopback) or exit;
hand_over(6, ".", fileno $tap, fileno STDOUT);
