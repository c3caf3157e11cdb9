# Runs a program on a pty, and relays between that and two pipes. Arguments: ROWS COLUMNS COMMAND...
# Stdin carries frames: a kind (k for keys, r for a new size), a length of four bytes, and a body.
use POSIX;

sysopen my $master, "/dev/ptmx", O_RDWR | O_NOCTTY or die "pty: $!\n";
# The other end of $master, and the numbers of TIOCSCTTY and TIOCSWINSZ.
my ($name, $set_controlling, $set_size);
if ($^O eq "darwin") {
  my $path = "\0" x 128;
  ioctl($master, 0x20007454, 0) && ioctl($master, 0x20007452, 0) && ioctl($master, 0x40807453, $path)
    or die "pty: $!\n";
  ($name, $set_controlling, $set_size) = (unpack("Z*", $path), 0x20007461, 0x80087467);
} else {
  my ($unlocked, $number) = (pack("i", 0), pack("i", 0));
  ioctl($master, 0x40045431, $unlocked) && ioctl($master, 0x80045430, $number) or die "pty: $!\n";
  ($name, $set_controlling, $set_size) = ("/dev/pts/" . unpack("i", $number), 0x540e, 0x5414);
}
sysopen my $slave, $name, O_RDWR | O_NOCTTY or die "$name: $!\n";
binmode $_ for $master, *STDIN, *STDOUT;
sub resize { my $size = pack "S4", @_, 0, 0; ioctl $master, $set_size, $size }
sub copy { my ($to, $bytes) = @_; substr $bytes, 0, syswrite($to, $bytes) // exit(1), "" while length $bytes }
resize splice @ARGV, 0, 2;

my $program = fork // die "fork: $!\n";
unless ($program) {
  setsid;
  ioctl $slave, $set_controlling, 0 or die "$name: $!\n";
  dup2 fileno $slave, $_ for 0 .. 2;
  exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\n";
}
close $slave;

# Keys have a process of their own, so Ctrl-C gets through while output is held back.
unless (fork // die "fork: $!\n") {
  close STDOUT;
  while (read STDIN, my $header, 5) {
    my ($kind, $length) = unpack "a N", $header;
    read(STDIN, my $body, $length);
    $kind eq "k" ? copy($master, $body) : resize(unpack "n2", $body);
  }
  kill HUP => $program;
  exit;
}

# A background job can keep the pty open, so after the program's end only what it left there is read.
my ($status, $reads_left) = (undef, 64);
vec(my $watched, fileno $master, 1) = 1;
while ($reads_left) {
  $status = $? if !defined $status && waitpid($program, WNOHANG) > 0;
  $reads_left-- if defined $status;
  select(my $ready = $watched, undef, undef, defined $status ? 0.002 : 0.25) > 0 or next;
  sysread $master, my $bytes, 65536 or last;
  copy(*STDOUT, $bytes);
}
$status //= (waitpid($program, 0), $?)[1];
exit($status & 127 ? 128 + ($status & 127) : $status >> 8);
