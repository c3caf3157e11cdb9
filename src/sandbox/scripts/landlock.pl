# Enters a Landlock domain, in which only the sandbox's own Unix sockets connect, and then runs its arguments.
# Without arguments it prints the kernel's version of Landlock.
my ($create_ruleset, $add_rule, $restrict_self, $refer, $resolve_unix) = (444, 445, 446, 1 << 13, 1 << 16);
unless (@ARGV) {
  print syscall $create_ruleset, 0, 0, 1;
  exit;
}
# A domain refuses moves between folders unless a rule allows them, hence the rule for `/`.
open my $root, "<", "/" or die "landlock: $!\n";
my ($handled, $moves) = (pack("Q", $refer | $resolve_unix), pack("Ql", $refer, fileno $root));
my $ruleset = syscall $create_ruleset, $handled, 8, 0;
$ruleset >= 0 && !syscall($add_rule, $ruleset, 1, $moves, 0) && !syscall($restrict_self, $ruleset, 0)
  or die "landlock: $!\n";
exec @ARGV or die "$ARGV[0]: $!\n";
