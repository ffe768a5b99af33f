package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// total adds N tensors of type T, and calls a function g on the second.
const total = `library { function {
	signature {
		name: "total"
		input_arg { name: "xs" type_attr: "T" number_attr: "N" }
		output_arg { name: "y" type_attr: "T" }
		attr { name: "T" type: "type" }
		attr { name: "N" type: "int" default_value { i: 2 } }
	}
	node_def {
		name: "add" op: "AddN" input: "xs"
		attr { key: "T" value { placeholder: "T" } } attr { key: "N" value { placeholder: "N" } }
	}
	node_def {
		name: "call" op: "PartitionedCall" input: "^xs:1"
		attr { key: "Tin" value { list {} } } attr { key: "Tout" value { list {} } }
		attr { key: "f" value { func { name: "g" attr { key: "U" value { placeholder: "T" } } } } }
	}
	ret { key: "y" value: "add:sum:0" }
	control_ret { key: "done" value: "call" }
} }`

func instantiate(t *testing.T, text string, attrs op.Attrs) (*graph.Function, error) {
	t.Helper()
	return imported(t, defOf(t, text)).Library.Instantiate(&tfpb.NameAttrList{Name: "total", Attr: attrs})
}

func TestInstantiationFillsInPlaceholdersAndExpandsLists(t *testing.T) {
	for count, attrs := range map[int]op.Attrs{2: op.With("T", tensor.Int64), 3: op.With("T", tensor.Float64, "N", 3)} {
		f, err := instantiate(t, total, attrs)
		expect.OK(t, err)
		expect.Equal(t, "arguments", len(f.Args), count)
		expect.Equal(t, "inputs of the sum", len(f.Node("add").Inputs), count)
		expect.Equal(t, "results", fmt.Sprint(f.Results), "[add:0]")
		expect.Equal(t, "the result's type", f.Results[0].DType(), attrs.Type("T"))
		expect.Equal(t, "effects", names(f.Effects), []string{"call"})
		expect.Equal(t, "a control input from an argument", names(f.Node("call").Controls), names(f.Args[1:2]))
		expect.Equal(t, "the callee's attribute", op.Attrs(f.Node("call").Func("f").GetAttr()).Type("U"), attrs.Type("T"))
	}
}

func TestInstantiationNamesTheFaultInABody(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`attr { name: "T"`, `attr { name: "V" type: "int" } attr { name: "T"`, `attribute "V" (int) is missing`},
		{`placeholder: "N"`, `placeholder: "M"`, `placeholder "M"`},
		{`input: "xs"`, `input: "ys"`, `no node "ys"`},
		{`"^xs:1"`, `"^xs:2"`, "a number below 2"},
		{`"add:sum:0"`, `"add"`, "NODE:OUTPUT:NUMBER"},
		{`"add:sum:0"`, `"add:z:0"`, `no output called "z"; it has "sum"`},
		{`"add:sum:0"`, `"xs"`, "returns 2 tensors, but the signature has 1"},
		{`key: "y"`, `key: "z"`, `nothing is returned for output "y"`},
		{`name: "y" type_attr: "T"`, `name: "y" type: DT_BOOL`, "output 0 must be bool"},
		{`value: "call"`, `value: "gone"`, `control output "done"`},
		{`input: "xs"`, `input: ["xs", "^add"]`, "cycle"},
		{`ret { key: "y"`, `node_def { name: "a" op: "_Arg" attr { key: "index" value { i: 7 } }` + ofFloats + `} ret { key: "y"`, "_Arg"},
	} {
		_, err := instantiate(t, strings.Replace(total, c.old, c.new, 1), op.With("T", tensor.Float32))
		expect.Error(t, err, codes.InvalidArgument, `in function "total"`, c.want)
	}
}

func TestAnUnknownFunctionIsRefusedWithTheChoices(t *testing.T) {
	_, err := imported(t, defOf(t, total)).Library.Instantiate(&tfpb.NameAttrList{Name: "totl"})
	expect.Error(t, err, codes.NotFound, `"totl"`, `"total"`)
}

func TestAFunctionMayBeGivenAgainButNotChanged(t *testing.T) {
	library := imported(t, defOf(t, total)).Library
	with := func(old, replacement string) error {
		_, err := library.With(defOf(t, strings.Replace(total, old, replacement, 1)).GetLibrary().GetFunction()...)
		return err
	}
	expect.OK(t, with("", ""))
	expect.Error(t, with("i: 2", "i: 3"), codes.InvalidArgument, `two different functions are called "total"`)
	expect.Error(t, with(`"total"`, `"Neg"`), codes.InvalidArgument, "the name of an op")
	expect.Error(t, with(`"total"`, `""`), codes.InvalidArgument, "no name")
	expect.OK(t, with(`"total"`, `"other"`))
	if library.Function("other") != nil {
		t.Error("With changed the library")
	}
}
