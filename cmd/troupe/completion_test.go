package main

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/wire"
)

func TestShellsAreToldCommandsFlagsAndValues(t *testing.T) {
	workIn(t, map[string]string{"odd/saved_model.pbtxt": `meta_graphs { meta_info_def { tags: "serve" } graph_def { node { name: "a" op: "NoOp" } }
		signature_def { key: "$(date)" value {} } signature_def { key: "plain" value {} } }`})
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		script, _ := invoke(t, 0, "completion "+shell)
		expect.Contains(t, script, "__complete")
	}
	for line, want := range map[string]string{ // The number is 4 for no files, 16 for folders, and 0 for any file.
		"vers":                              "version\n:4\n",
		"node --drai":                       "--drain\n:4\n",
		"run --place=":                      "requested\nauto\nscatter:1\n:4\n",
		"run digits_untrained --signature=": "serving_default\ntrain\n:4\n",
		"run odd --signature=":              "plain\n:4\n",
		"run absent --signature=":           ":4\n",
		"run --timeout=":                    ":4\n",
		"node --files=":                     ":16\n",
		"node --tls-ca=":                    ":0\n",
	} {
		got, _ := invoke(t, 0, "__completeNoDesc "+line)
		expect.Equal(t, line, got, want)
	}
}

func TestTheVersionNamesTheReleaseTheProtocolAndThePlatform(t *testing.T) {
	version = "v1.2.3"
	defer func() { version = "" }()
	for _, line := range []string{"version", "--version"} {
		stdout, _ := invoke(t, 0, line)
		expect.Contains(t, stdout, fmt.Sprintf("troupe v1.2.3 (protocol %d, go", wire.Protocol), runtime.GOOS+"/"+runtime.GOARCH)
	}
}
