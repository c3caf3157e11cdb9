# Reads the taps of all sandboxes, and writes the address and port of each refused attempt to that sandbox's report.
# listen.pl hands it both on stdin. It lets go of a tap when its report is closed, and ends when stdin is.
# Argument: ARCHITECTURE
my ($recvmsg, $pause) = (shift eq "arm64" ? 212 : 47, 0.05);
my @sandboxes;
$SIG{PIPE} = "IGNORE";

sub take_over {
  my ($byte, $control) = ("\0", "\0" x 24);
  my $data = pack "P Q", $byte, 1;
  my $message = pack "x16 P Q P Q x8", $data, 1, $control, length $control;
  syscall($recvmsg, 0, $message, 0) > 0 or exit;
  my ($length, @fds) = unpack "Q x8 i2", $control;
  return if $length < 24;
  open my $tap, "<&=", $fds[0] or return;
  open my $report, "+<&=", $fds[1] or return;
  push @sandboxes, { tap => $tap, report => $report, told => {} };
}

sub tell_of_attempt {
  my ($tap, $report, $told) = @{ shift() }{qw(tap report told)};
  my $packet;
  # A client that tries again and again is told of once in five seconds.
  for (1 .. 64) {
    sysread $tap, $packet, 64 or return;
    my $target = join(".", unpack "x16 C4", $packet) . " " . vec $packet, (ord($packet) & 15) * 2 + 1, 16;
    %$told = () if keys %$told > 1000;
    next if time - ($told->{$target} // 0) < 5;
    $told->{$target} = time;
    return syswrite $report, "$target\n";
  }
}

while (1) {
  my $ready = "";
  vec($ready, $_, 1) = 1 for 0, map { fileno $_->{tap}, fileno $_->{report} } @sandboxes;
  select($ready, undef, undef, undef) > 0 or next;
  @sandboxes = grep { !vec $ready, fileno $_->{report}, 1 } @sandboxes;
  my @busy = grep { vec $ready, fileno $_->{tap}, 1 } @sandboxes;
  tell_of_attempt($_) for @busy;
  take_over() if vec $ready, 0, 1;
  # Each sandbox is heard once in a round, and the pause slows down a port scan.
  select undef, undef, undef, $pause if @busy;
}
