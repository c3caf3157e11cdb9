# Prints the address and port of each attempt that a sandbox's routes have turned back to its loopback device.
# It ends when stdin closes. Argument: the sandbox's own IPv4 address.
my $own_address = unpack "N", pack "C4", split /\./, shift;
my ($packet_family, $datagram, $ipv4, $loopback, $attach_filter) = (17, 2, 0x800, 1, 26);
# Classic BPF, as operation, skip if true, skip if false, value. It keeps first packets, and spares the rest a copy.
my $filter = pack "(SCCL)*", (
  0x20, 0,  0, 16,              # the destination
  0x15, 10, 0, $own_address,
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
socket(my $tap, $packet_family, $datagram, 0) or die "socket: $!\n";
setsockopt($tap, 1, $attach_filter, pack "S x![P] P", length($filter) / 8, $filter) or die "filter: $!\n";
bind($tap, pack "S n i x12", $packet_family, $ipv4, $loopback) or die "bind: $!\n";
$| = 1;
print "ready\n";
my ($watched, %told) = ("");
vec($watched, $_, 1) = 1 for 0, fileno $tap;
while (select(my $ready = $watched, undef, undef, undef)) {
  exit if vec $ready, 0, 1;
  sysread $tap, my $packet, 64 or next;
  my $target = join(".", unpack "x16 C4", $packet) . " " . vec $packet, (ord($packet) & 15) * 2 + 1, 16;
  %told = () if keys %told > 1000;
  # A client that tries again and again is told of once in five seconds, and the pause slows down a port scan.
  next if time - ($told{$target} // 0) < 5;
  $told{$target} = time;
  print "$target\n";
  select undef, undef, undef, 0.05;
}
