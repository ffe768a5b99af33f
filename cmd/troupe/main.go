// Troupe runs TensorFlow models, on one device or across machines.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe/messages/errs"
)

// The exit statuses.
const (
	succeeded = iota
	failed
	wrongCall
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal then ends the process at once.
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// failure is an error in doing what was asked. Any other error is in how it was asked.
type failure struct{ error }

// errReported is a failure that has been printed already.
var errReported = errors.New("reported")

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	stdout, stderr = &escaper{out: stdout}, &escaper{out: stderr}
	root := &cobra.Command{
		Use:           "troupe",
		Short:         "Run TensorFlow models, on one device or across machines",
		Version:       describeVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand(), nodeCommand(), statusCommand(), certsCommand(), inspectCommand(), benchCommand(), chaosCommand())
	root.AddCommand(versionCommand())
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
	case errors.Is(err, errReported):
		return failed
	case isFailure:
		fmt.Fprintf(stderr, "troupe: %s\n", describe(f.error))
		return failed
	}
	fmt.Fprintf(stderr, "troupe: %v\nSee '%s --help'.\n", err, command.CommandPath())
	return wrongCall
}

func describe(err error) string { return errs.CodeName(errs.Code(err)) + ": " + err.Error() }
