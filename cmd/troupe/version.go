package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe/messages/wire"
)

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
