package systemtest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

const module = "github.com/tensortroupe/troupe"

// layers are the top folders, lowest first. A package under internal serves every layer above messages, unless it has a row of its own.
var layers = [][]string{
	{"messages"}, {"internal"}, {"graph"}, {"actors", "internal/testutil/memnet"}, {"cluster"},
	{"internal/model"}, {"internal/recovery"}, {"."}, {"cluster/chaos", "internal/workloads"}, {"cmd", "examples"},
}

func layerOf(t *testing.T, dir string) int {
	t.Helper()
	for level, folders := range slices.Backward(layers) {
		if slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(dir+"/", folder+"/") }) {
			return level
		}
	}
	t.Fatalf("%s is in no layer", dir)
	return 0
}

// sources parses the Go files under a folder, for every platform, but not their tests.
func sources(t *testing.T, dir string) map[string]*ast.File {
	t.Helper()
	files := map[string]*ast.File{}
	expect.OK(t, fs.WalkDir(os.DirFS("."), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"): // Go builds neither.
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files[name], err = parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		}
		return err
	}))
	if len(files) == 0 {
		t.Fatalf("%s has no Go file", dir)
	}
	return files
}

func importsOf(file *ast.File) (paths []string) {
	for _, spec := range file.Imports {
		unquoted, _ := strconv.Unquote(spec.Path.Value) // The parser has checked it.
		paths = append(paths, unquoted)
	}
	return paths
}

func TestEachLayerImportsOnlyThoseBelowIt(t *testing.T) {
	for name, file := range sources(t, ".") {
		own := layerOf(t, path.Dir(name))
		for _, imported := range importsOf(file) {
			if within, ours := strings.CutPrefix(imported, module); ours && layerOf(t, path.Join(".", within)) > own {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
	}
}

func TestActorsUseNeitherSocketsNorTheRealClock(t *testing.T) {
	clock := map[string][]string{
		"time":    {"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"},
		"context": {"WithTimeout", "WithTimeoutCause", "WithDeadline", "WithDeadlineCause"},
	}
	for name, file := range sources(t, "actors") {
		for _, imported := range importsOf(file) {
			if strings.HasPrefix(imported+"/", "net/") {
				t.Errorf("%s imports %s", name, imported)
			}
		}
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				if pkg, ok := selector.X.(*ast.Ident); ok && slices.Contains(clock[pkg.Name], selector.Sel.Name) {
					t.Errorf("%s uses %s.%s", name, pkg.Name, selector.Sel.Name)
				}
			}
		}
	}
}

func TestTheLibraryLeavesOutTheCommandsDependencies(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	expect.OK(t, err)
	dependencies := strings.Fields(string(listed))
	for _, dependency := range dependencies {
		for _, unwanted := range []string{"go.etcd.io/", "go.uber.org/zap", "protoactor-go/remote", "protoactor-go/cluster"} {
			if strings.Contains(dependency, unwanted) {
				t.Errorf("the library depends on %s", dependency)
			}
		}
	}
	for dependency, want := range map[string]bool{module + "/actors": true, "github.com/spf13/cobra": false, "testing": false} {
		expect.Equal(t, "use of "+dependency, slices.Contains(dependencies, dependency), want)
	}
}
