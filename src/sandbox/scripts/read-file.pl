# Prints the start of a regular file, with an agent's own view and rights: in the namespaces on descriptors 3 and 4, and
# with no capability. Nothing of the sandbox's is run. Arguments: ARCHITECTURE FOLDER PATH BYTES
my ($setns, $capset) = shift eq "arm64" ? (268, 91) : (308, 126);
my ($folder, $path, $left) = @ARGV;
my ($openat2, $cwd, $no_terminal_no_wait, $no_magic_links) = (437, -100, 0x100 | 0x800, 0x02);
my ($header, $no_capabilities) = (pack("L i", 0x20080522, 0), "\0" x 24);
syscall($setns, $_, 0) == 0 or die "setns: $!\n" for 3, 4;
syscall($capset, $header, $no_capabilities) == 0 or die "capset: $!\n";
chdir $folder or die "$folder: $!\n";

# This process is outside the sandbox's Landlock domain, so /proc and its links would show it more than the agent.
my $how = pack "Q3", $no_terminal_no_wait, 0, $no_magic_links;
my $fd = syscall $openat2, $cwd, "$path", $how, length $how;
open my $file, "<&=", $fd or die "$path: $!\n";
-f $file && (stat $file)[0] != (stat "/proc")[0] or die "$path is no regular file\n";
binmode STDOUT;
while ($left > 0) {
  my $read = sysread($file, my $bytes, $left < 1 << 16 ? $left : 1 << 16) // die "$path: $!\n";
  last unless $read;
  print $bytes;
  $left -= $read;
}
