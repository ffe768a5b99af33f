package systemtest

import (
	"flag"
	"go/ast"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the lists of exported names and dependencies")

// expectList compares a set of lines with a committed file.
func expectList(t *testing.T, name string, got []string) {
	t.Helper()
	file := "internal/systemtest/testdata/" + name
	got = slices.Compact(slices.Sorted(slices.Values(got)))
	if *rewrite {
		expect.OK(t, os.WriteFile(file, []byte(strings.Join(got, "\n")+"\n"), 0o666))
	}
	data, err := os.ReadFile(file)
	expect.OK(t, err)
	want := slices.Sorted(slices.Values(strings.Fields(string(data))))
	for _, line := range slices.Concat(got, want) {
		if _, isListed := slices.BinarySearch(want, line); !isListed {
			t.Errorf("added: %s", line)
		} else if _, exists := slices.BinarySearch(got, line); !exists {
			t.Errorf("removed: %s", line)
		}
	}
	if t.Failed() {
		t.Logf("If that is meant, update %s: go test ./internal/systemtest -run AreListed -rewrite", file)
	}
}

func TestTheRootsDependenciesAreListed(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", ".")
	list.Env = append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0") // The list is the same on every machine.
	modules, err := list.Output()
	expect.OK(t, err)
	expectList(t, "dependencies.txt", strings.Fields(string(modules)))
}

func TestExportedNamesAreListed(t *testing.T) {
	var names []string
	for name, file := range sources(t, ".") {
		dir := path.Dir(name)
		if file.Name.Name == "main" || slices.Contains(strings.Split(dir, "/"), "internal") {
			continue
		}
		for _, parts := range declaredNames(file) {
			isNoise := len(parts) > 1 && ast.IsGenerated(file) // A message's fields and getters follow its .proto file.
			if !isNoise && !slices.ContainsFunc(parts, func(part string) bool { return !ast.IsExported(part) }) {
				names = append(names, path.Join("troupe", dir)+"."+strings.Join(parts, "."))
			}
		}
	}
	expectList(t, "api.txt", names)
}

// declaredNames returns a file's top-level names, and its types' fields and methods as {type, member}.
func declaredNames(file *ast.File) (names [][]string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				names = append(names, []string{node.Name.Name})
			} else {
				names = append(names, []string{typeName(node.Recv.List[0].Type), node.Name.Name})
			}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names = append(names, []string{name.Name})
			}
		case *ast.TypeSpec:
			names = append(names, []string{node.Name.Name})
			for _, member := range membersOf(node.Type) {
				if member.Names == nil {
					names = append(names, []string{node.Name.Name, typeName(member.Type)})
				}
				for _, name := range member.Names {
					names = append(names, []string{node.Name.Name, name.Name})
				}
			}
		default:
			return true
		}
		return false
	})
	return names
}

func membersOf(t ast.Expr) []*ast.Field {
	switch t := t.(type) {
	case *ast.StructType:
		return t.Fields.List
	case *ast.InterfaceType:
		return t.Methods.List
	}
	return nil
}

// typeName returns the name of a receiver's or an embedded field's type.
func typeName(t ast.Expr) string {
	for node := range ast.Preorder(t) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			return node.Sel.Name
		case *ast.Ident:
			return node.Name
		}
	}
	return ""
}
