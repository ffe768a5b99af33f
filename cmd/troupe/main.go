// Troupe runs TensorFlow models, on one device or across machines.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// The exit statuses.
const (
	succeeded = iota
	failed
	usageError
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)                            // A second signal then ends the process at once.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed pipe then fails a write, and doesn't kill a run before it saves.
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// failure is an error in doing what was asked. Any other error is in how it was asked.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// errReported is a failure that has been printed already.
var errReported = errors.New("reported")

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	out, errOut := &stream{w: stdout, name: "standard output"}, &stream{w: stderr, name: "standard error"}
	exitStatus := dispatch(ctx, args, out, errOut)
	if err := cmp.Or(out.err(), errOut.err()); err != nil && exitStatus != usageError {
		fmt.Fprintf(errOut, "troupe: %s\n", describe(err))
		return failed
	}
	return exitStatus
}

func dispatch(ctx context.Context, args []string, stdout, stderr *stream) int {
	root := &cobra.Command{
		Use:           "troupe",
		Short:         "Run TensorFlow models, on one device or across machines",
		Version:       describeVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand(), nodeCommand(), statusCommand(), certsCommand(), inspectCommand(), benchCommand(), chaosCommand(), versionCommand())
	root.SetVersionTemplate("{{.Version}}")
	completeFlags(root)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	f, isFailure := errors.AsType[failure](err)
	switch {
	case err == nil:
		return succeeded
	case errors.Is(err, errReported), errors.Is(err, stdout.err()):
		return failed
	case isFailure:
		root.PrintErrf("troupe: %s\n", describe(f.error))
		return failed
	}
	root.PrintErrf("troupe: %v\nSee '%s --help'.\n", err, command.CommandPath())
	return usageError
}

func describe(err error) string { return errs.CodeName(errs.Code(err)) + ": " + err.Error() }

// version is set by the linker, for a release.
var version string

// describeVersion gives a release's version, or else the one that Go derived from the commit.
func describeVersion() string {
	var derived string
	if info, ok := debug.ReadBuildInfo(); ok {
		derived = info.Main.Version
	}
	return fmt.Sprintf("troupe %s (protocol %d, %s, %s/%s)\n", cmp.Or(version, derived, "(devel)"), wire.Protocol, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and that of the protocol between tasks",
		Args:  cobra.NoArgs,
		Run:   func(command *cobra.Command, _ []string) { fmt.Fprint(command.OutOrStdout(), describeVersion()) },
	}
}
