// Package doctest checks that the Go snippets in the README and the manual compile.
package doctest

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

const root = "../.."

var goBlock = regexp.MustCompile("(?ms)^ *```go *\r?\n(.*?)^ *```")

// snippet is a block of Go on a page. It is either a whole program, or statements that may use what testdata/prelude.go declares.
type snippet struct {
	page string
	line int
	code string
}

func snippetsOf(page, text string) (found []snippet) {
	for _, match := range goBlock.FindAllStringSubmatchIndex(text, -1) {
		found = append(found, snippet{page, 1 + strings.Count(text[:match[2]], "\n"), text[match[2]:match[3]]})
	}
	return found
}

// located returns the code under a directive that makes the compiler's errors name the page and its line.
func (s snippet) located() string { return fmt.Sprintf("\n//line %s:%d\n%s", s.page, s.line, s.code) }

// function wraps statements in a function, and uses their variables, which a page has no need to do.
func (s snippet) function() string {
	body := "\nfunc _() {" + s.located()
	file, err := parser.ParseFile(token.NewFileSet(), "", "package p"+body+"}", parser.SkipObjectResolution)
	if err != nil {
		return body + "}\n" // The compiler reports it.
	}
	for _, statement := range file.Decls[0].(*ast.FuncDecl).Body.List {
		if assignment, ok := statement.(*ast.AssignStmt); ok && assignment.Tok == token.DEFINE {
			for _, variable := range assignment.Lhs {
				if name, ok := variable.(*ast.Ident); ok && name.Name != "_" {
					body += "_ = " + name.Name + "\n"
				}
			}
		}
	}
	return body + "}\n"
}

// compile builds the snippets with one go command, in packages that exist only in an overlay, and returns what it printed.
func compile(t *testing.T, snippets []snippet) (string, error) {
	t.Helper()
	prelude, err := os.ReadFile("testdata/prelude.go")
	expect.OK(t, err)
	files := map[string]string{"statements/all.go": string(prelude)}
	for i, s := range snippets {
		if !strings.HasPrefix(s.code, "package main\n") {
			files["statements/all.go"] += s.function()
			continue
		}
		s.code = strings.Replace(s.code, "main", "program", 1) // so that it isn't linked
		files[fmt.Sprintf("program%d/main.go", i)] = s.located()
		files[fmt.Sprintf("program%d/digits", i)] = "" // for go:embed
	}

	scratch, replace := t.TempDir(), map[string]string{}
	for name, contents := range files {
		backing := filepath.Join(scratch, strings.ReplaceAll(name, "/", "_"))
		expect.OK(t, os.WriteFile(backing, []byte(contents), 0o600))
		replace[path.Join("snippets", name)] = backing
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	expect.OK(t, err)
	overlayPath := filepath.Join(scratch, "overlay.json")
	expect.OK(t, os.WriteFile(overlayPath, overlay, 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlayPath, "./snippets/...").CombinedOutput()
	return string(output), err
}

func TestTheManualsSnippetsCompile(t *testing.T) {
	var snippets []snippet
	// Listing the whole module also makes "go test" drop its cached result when any source file changes.
	expect.OK(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case name == "README.md" || path.Dir(name) == "docs" && path.Ext(name) == ".md":
			var text []byte
			text, err = os.ReadFile(filepath.Join(root, name))
			snippets = append(snippets, snippetsOf(name, string(text))...)
		}
		return err
	}))
	if len(snippets) == 0 {
		t.Fatal("no page has a Go snippet")
	}
	if output, err := compile(t, snippets); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestABrokenSnippetIsReportedWithItsPage(t *testing.T) {
	const page = "# Title\n\n```go\nx := 1\nmodel.Absent()\n```\n\n```go\npackage main\n\nfunc main() { missing() }\n```\n"
	output, err := compile(t, snippetsOf("broken.md", page))
	if err == nil {
		t.Fatal("the broken snippets compiled")
	}
	expect.Contains(t, output, "broken.md:5: model.Absent undefined", "broken.md:11: undefined: missing")
}
