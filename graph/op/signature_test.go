package op_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// parseSignature returns what a registry makes of a signature.
func parseSignature(text string) (*tfpb.OpDef, error) {
	var registry op.Registry
	if err := registry.Add(op.Op{Signature: text}); err != nil {
		return nil, err
	}
	return registry.Find(registry.Names()[0]).Proto, nil
}

func errorOf[T any](_ T, err error) error { return err }

func printsAs(t *testing.T, want string, values ...any) {
	t.Helper()
	if got := strings.TrimSpace(fmt.Sprintln(values...)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func wantError(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	if errs.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%v), want %v with %q", errs.Code(err), err, code, words)
	}
}

func parsesAs(t *testing.T, signature, text string) {
	t.Helper()
	want := &tfpb.OpDef{}
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	if got, err := parseSignature(signature); err != nil || !proto.Equal(got, want) {
		t.Errorf("%s:\n got %v (%v)\nwant %v", signature, got, err, want)
	}
}

func TestSignatureArgumentsAndFlags(t *testing.T) {
	parsesAs(t, "NoOp() -> ()", `name: "NoOp"`)
	parsesAs(t, "_Mixed(ref: &T, many: N * int64, rest: U...) -> (out: T) {N: int >= 2}", `name: "_Mixed"
		input_arg { name: "ref" type_attr: "T" is_ref: true }
		input_arg { name: "many" type: DT_INT64 number_attr: "N" }
		input_arg { name: "rest" type_list_attr: "U" }
		output_arg { name: "out" type_attr: "T" }
		attr { name: "N" type: "int" has_minimum: true minimum: 2 }
		attr { name: "T" type: "type" }
		attr { name: "U" type: "list(type)" }`)
	for flag, field := range map[string]string{
		"stateful": "is_stateful", "commutative": "is_commutative", "aggregate": "is_aggregate",
		"allows_uninitialized_input": "allows_uninitialized_input", "distributed_communication": "is_distributed_communication",
	} {
		parsesAs(t, "F() -> () "+flag, `name: "F" `+field+": true")
	}
}

func TestSignatureAttributes(t *testing.T) {
	for declaration, fields := range map[string]string{
		"func":                    `type: "func"`,
		"int >= -1 = -1":          `type: "int" has_minimum: true minimum: -1 default_value { i: -1 }`,
		"float = 1e-05":           `type: "float" default_value { f: 0.00001 }`,
		"float = -inf":            `type: "float" default_value { f: -inf }`,
		"bool = false":            `type: "bool" default_value { b: false }`,
		"string = ''":             `type: "string" default_value { s: "" }`,
		"string = 'a, {b}'":       `type: "string" default_value { s: "a, {b}" }`,
		"type = invalid":          `type: "type" default_value { type: DT_INVALID }`,
		"shape = ?":               `type: "shape" default_value { shape { unknown_rank: true } }`,
		"shape = [-1, 3]":         `type: "shape" default_value { shape { dim { size: -1 } dim { size: 3 } } }`,
		"list(int) = [1, 2]":      `type: "list(int)" default_value { list { i: [1, 2] } }`,
		"list(shape) >= 0 = []":   `type: "list(shape)" has_minimum: true default_value { list {} }`,
		"int32|int64 = int32":     `type: "type" allowed_values { list { type: [DT_INT32, DT_INT64] } } default_value { type: DT_INT32 }`,
		"bool|string":             `type: "type" allowed_values { list { type: [DT_BOOL, DT_STRING] } }`,
		"list(float32|string)":    `type: "list(type)" allowed_values { list { type: [DT_FLOAT, DT_STRING] } }`,
		"SAME|'very loud' = SAME": `type: "string" allowed_values { list { s: ["SAME", "very loud"] } } default_value { s: "SAME" }`,
		"'only'":                  `type: "string" allowed_values { list { s: "only" } }`,
	} {
		parsesAs(t, "F() -> () {a: "+declaration+"}", `name: "F" attr { name: "a" `+fields+"}")
	}
}

func TestSignatureErrorsSayWhatWasExpected(t *testing.T) {
	for signature, words := range map[string]string{
		"":                             `a name, found ""`,
		"3D() -> ()":                   `a name, found "3"`,
		"F(x T) -> ()":                 `":", found "T"`,
		"F(x: T,) -> ()":               `a name, found ")"`,
		"F(x: T)":                      `"->", found ""`,
		"F() -> () pure":               `a flag such as stateful, found "pure"`,
		"F() -> () {a: integer}":       "a kind of attribute: int, float",
		"F() -> () {a: int = 1.5}":     `an integer, found "1.5"`,
		"F() -> () {a: bool = 1}":      "a default of kind bool",
		"F() -> () {a: float = x}":     "a default of kind float",
		"F() -> () {a: int32|nothing}": `a default of kind type, found "nothing"`,
		"F() -> () {a: list(int) = 1}": `"[", found "1"`,
		"F(x: T) -> () {T: int}":       "T to be declared as type",
		"F(x: N * N) -> ()":            "N to be declared as type",
	} {
		wantError(t, errorOf(parseSignature(signature)), codes.InvalidArgument, "expected "+words)
	}
	const whole = "F(a: &T, b: N * T, c: U...) -> (d: bool) {s: x|'y z' = x, l: list(shape) >= 1 = [?, [1]]}"
	for end := range len(whole) {
		if _, err := parseSignature(whole[:end]); err == nil && !strings.HasSuffix(strings.TrimSpace(whole[:end]), "(d: bool)") {
			t.Errorf("%q was accepted", whole[:end])
		}
	}
}

func TestRegistryAddsAllOrNothing(t *testing.T) {
	a, b, c := op.Op{Signature: "A() -> ()"}, op.Op{Signature: "B() -> ()"}, op.Op{Signature: "C() -> ()"}
	var registry op.Registry
	printsAs(t, "<nil>", registry.Clone().Add(a))
	printsAs(t, "<nil>", registry.Add(b, a))
	wantError(t, registry.Add(c, a), codes.AlreadyExists, `"A"`)
	wantError(t, registry.Add(c, c), codes.AlreadyExists, `"C"`)
	wantError(t, registry.Add(c, op.Op{Signature: "D("}), codes.InvalidArgument, "D(")
	clone := registry.Clone()
	printsAs(t, "<nil>", clone.Add(c))
	printsAs(t, "[A B] [A B C]", registry.Names(), clone.Names())
	printsAs(t, "C <nil>", clone.Find("C").Proto.GetName(), registry.Find("C"))
}
