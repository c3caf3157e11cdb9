/** The first Landlock version that can tell a sandbox's own Unix sockets from the host's. */
export const VERSION_WITH_SOCKETS = 9;

/** Arguments with which Perl prints the kernel's version of Landlock. */
export const versionProbe = ["-e", "print syscall 444, 0, 0, 1"];

/**
 * Enters a Landlock domain, then runs its arguments. Node cannot make these calls; Perl can, in about a millisecond.
 * A domain refuses moves between folders unless a rule allows them, hence the rule for `/`.
 */
const ENTER_DOMAIN = `
  my ($create_ruleset, $add_rule, $restrict_self, $refer, $resolve_unix) = (444, 445, 446, 1 << 13, 1 << 16);
  open my $root, "<", "/" or die "landlock: $!\\n";
  my ($handled, $moves) = (pack("Q", $refer | $resolve_unix), pack("Ql", $refer, fileno $root));
  my $ruleset = syscall $create_ruleset, $handled, 8, 0;
  $ruleset >= 0 && !syscall($add_rule, $ruleset, 1, $moves, 0) && !syscall($restrict_self, $ruleset, 0)
    or die "landlock: $!\\n";
  exec @ARGV or die "$ARGV[0]: $!\\n";`;

export const landlockPrefix = (perl: string) => [perl, "-e", ENTER_DOMAIN, "--"];
