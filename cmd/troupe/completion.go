package main

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tensortroupe/troupe/graph/savedmodel"
)

// flagCompletions are for the flags whose values can be listed.
var flagCompletions = map[string]cobra.CompletionFunc{
	"place":     cobra.FixedCompletions([]string{"requested", "auto", "scatter:1"}, cobra.ShellCompDirectiveNoFileComp),
	"log-level": cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp),
	"signature": completeSignature,
}

// completeFlags tells shells what each flag of a command, and of those below it, can take. Its usage says if that is a path.
func completeFlags(command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		complete := flagCompletions[flag.Name]
		switch value, _ := pflag.UnquoteUsage(flag); {
		case complete != nil:
		case value == "DIR":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		case strings.Contains(value, "FILE"):
			return
		default:
			complete = cobra.NoFileCompletions
		}
		_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // One that the command has given stays.
	})
	for _, child := range command.Commands() {
		completeFlags(child)
	}
}

// shellSafeName means nothing to any shell. A model's names can be any text.
var shellSafeName = regexp.MustCompile(`^\w[\w./-]*$`)

func completeSignature(command *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		tags, _ := command.Flags().GetStringSlice("tags") // Without the flag, the default will do.
		if model, err := savedmodel.Read(os.DirFS(args[0]), tags...); err == nil {
			names = slices.DeleteFunc(sortedKeys(model.Signatures), func(name string) bool { return !shellSafeName.MatchString(name) })
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
