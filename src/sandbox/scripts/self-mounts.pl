# Enters the namespaces on descriptors 3 and 4, and mounts each path on itself. bubblewrap cannot do that for a link,
# since mount(2) follows it, nor once the sandbox runs. Arguments: ARCHITECTURE ro|as-is PATH...
my ($setns, $open_tree, $move_mount, $mount_setattr) = (shift eq "arm64" ? 268 : 308, 428, 429, 442);
my ($cwd, $no_follow, $clone_all_of_it, $all_of_it, $both_by_descriptor) = (-100, 0x100, 0x9001, 0x9000, 0x44);
my ($here, $is_read_only, $read_only) = ("", shift eq "ro", pack "Q4", 1, 0, 0, 0);
syscall($setns, $_, 0) == 0 or die "setns: $!\n" for 3, 4;
for my $path (@ARGV) {
  my $target = syscall $open_tree, $cwd, $path, $no_follow;
  # A path that another mount covers is not there, and needs no holding.
  next if $target < 0 && $! == 2;
  my $copy = syscall $open_tree, $target, $here, $clone_all_of_it;
  !$is_read_only or syscall($mount_setattr, $copy, $here, $all_of_it, $read_only, 32) == 0 or die "$path: $!\n";
  syscall($move_mount, $copy, $here, $target, $here, $both_by_descriptor) == 0 or die "$path: $!\n";
}
