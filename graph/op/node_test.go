package op_test

import (
	"math"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

const (
	f32 = tensor.Float32
	i32 = tensor.Int32
)

type dtypes = []tensor.DType

func define(signature string) *op.Def { return &op.Def{Proto: must(parseSignature(signature))} }

func TestAttrsReadAsTheyWereWritten(t *testing.T) {
	body := &tfpb.NameAttrList{Name: "body"}
	a := op.With("i", int64(-3), "f", 0.5, "b", true, "s", "word", "type", i32, "shape", tensor.Shape{2}, "t", tensor.Scalar[int8](7), "func", body,
		"is", []int{1, 2}, "fs", []float32{1.5}, "ss", []string{"a", "b"}, "types", dtypes{f32, i32},
		"shapes", []tensor.PartialShape{{}, tensor.OfRank(1)}, "funcs", []*tfpb.NameAttrList{body})
	printsAs(t, "-3 0.5 true word int32 [2] int8[] 7 body",
		a.Int("i"), a.Float("f"), a.Bool("b"), a.Str("s"), a.Type("type"), a.Shape("shape"), must(a.Tensor("t")), a.Func("func").GetName())
	printsAs(t, "[1 2] [1.5] [a b] [float32 int32] [[...] [?]] body",
		a.Ints("is"), a.Floats("fs"), a.Strs("ss"), a.Types("types"), a.Shapes("shapes"), a.Funcs("funcs")[0].GetName())
	printsAs(t, "0 false [] [...]", a.Int("absent"), a.Bool("absent"), a.Ints("absent"), a.Shape("absent"))
}

func TestBindFillsInDefaultsAndTypes(t *testing.T) {
	given := op.With("T", f32, "N", 2, "U", dtypes{i32, tensor.Bool}, "_class", "kept", "sizes", &tfpb.AttrValue{})
	n := must(define("F(ref: &T, many: N * T, last: string) -> (first: &N * T, rest: U...) {axis: int = -1, sizes: list(int) = [1]}").Bind("f", given))
	printsAs(t, "[float32_ref float32 float32 string] [float32_ref float32_ref int32 bool]", n.InputTypes, n.OutputTypes)
	printsAs(t, "f -1 kept []", n.Name, n.Int("axis"), n.Str("_class"), n.Ints("sizes"))
	printsAs(t, "5", len(given))
	span := func(first, end int, ok bool) []any { return []any{first, end, ok} }
	printsAs(t, "[1 3 true] [3 4 true] [2 4 true] [0 0 false]",
		span(n.InputRange("many")), span(n.InputRange("last")), span(n.OutputRange("rest")), span(n.OutputRange("many")))
}

func TestBindRefusesBadAttributes(t *testing.T) {
	for _, c := range []struct {
		declaration string
		attrs       op.Attrs
		words       string
	}{
		{"a: int", nil, `"a" (int) is missing`},
		{"a: int", op.With("a", 1.5), "must be int, but is float"},
		{"a: int", op.With("a", []int{}), "must be int, but is list"},
		{"a: int", op.With("a", struct{}{}), "but is nothing"},
		{"a: int", op.With("a"), "but is nothing"},
		{"a: tensor", op.With("a", (*tensor.Tensor)(nil)), "but is nothing"},
		{"a: list(int)", op.With("a", []string{"x"}), "must be list(int), but is list(string)"},
		{"a: int >= 1", op.With("a", 0), "at least 1, but is 0"},
		{"a: list(int) >= 2", op.With("a", []int{5}), "at least 2, but is 1"},
		{"a: SAME|VALID", op.With("a", "same"), `can't be "same"; the choices are "SAME", "VALID"`},
		{"a: list(int32|int64)", op.With("a", dtypes{i32, f32}), `can't be "float32"`},
		{"", op.With("N", -1), "but has -1"},
		{"", op.With("N", math.MaxInt), "must have from 0 to"},
	} {
		signature := "F() -> () {" + c.declaration + "}"
		if c.declaration == "" {
			signature = "F() -> (out: N * bool)"
		}
		wantError(t, errorOf(define(signature).Bind("f", c.attrs)), codes.InvalidArgument, c.words)
	}
}

func TestInferAttrsFollowsTheInputs(t *testing.T) {
	for _, c := range []struct {
		arguments string
		attrs     op.Attrs
		inputs    dtypes
		want      string
	}{
		{"", nil, nil, "[]"},
		{"a: T, b: T", nil, dtypes{f32.Ref(), f32}, "[float32 float32]"},
		{"a: T", op.With("T", i32), dtypes{f32}, "[int32]"},
		{"values: N * T, axis: I", nil, dtypes{f32, f32, i32}, "[float32 float32 int32]"},
		{"indices: N * int32, data: N * T", nil, dtypes{i32, i32, f32, f32}, "[int32 int32 float32 float32]"},
		{"first: T, rest: U...", nil, dtypes{f32, i32, f32.Ref()}, "[float32 int32 float32]"},
		{"first: T, rest: U...", nil, dtypes{f32}, "[float32]"},
		{"a: N * T, b: U...", op.With("N", 1), dtypes{f32, i32, i32}, "[float32 int32 int32]"},
	} {
		def, given := define("F("+c.arguments+") -> ()"), len(c.attrs)
		printsAs(t, c.want, must(def.Bind("f", must(def.InferAttrs(c.attrs, c.inputs)))).InputTypes)
		if len(c.attrs) != given {
			t.Errorf("%s: the caller's attributes were changed", c.arguments)
		}
	}
}

func TestInferAttrsRefusesInputsThatCannotFit(t *testing.T) {
	three := dtypes{f32, f32, f32}
	for _, c := range []struct {
		arguments string
		attrs     op.Attrs
		words     string
	}{
		{"a: T, b: T", nil, `can't take 3 inputs; its arguments are ["a" "b"]`},
		{"a: T, b: T, c: T, d: T", nil, "can't take 3 inputs"},
		{"a: N * T, b: N * T", nil, "can't take 3 inputs"},
		{"a: N * T", op.With("N", math.MaxInt), "can't take 3 inputs"},
		{"a: N * T, b: U...", nil, `give attribute "N" or "U"`},
		{"a: N * T, b: U...", op.With("N", -1), "can't have -1 tensors"},
		{"b: U..., a: N * T", op.With("N", -1), "can't have 4 tensors"},
	} {
		wantError(t, errorOf(define("F("+c.arguments+") -> ()").InferAttrs(c.attrs, three)), codes.InvalidArgument, c.words)
	}
}

func TestFactsSpellShapes(t *testing.T) {
	vector := tensor.OfRank(1)
	for want, fact := range map[string]op.Fact{
		"[2,?]":   op.FactOf(tensor.Of([]int64{2, -5})),
		"[]":      op.FactOf(tensor.Of([]int32{})),
		"[?,4]":   {Shape: vector, Ints: []int{op.UnknownInt, 4}},
		"[?,?,?]": {Shape: tensor.Ranked(3)},
		"[...]":   {Shape: tensor.Ranked(1 << 40)},
	} {
		printsAs(t, want, fact.AsShape())
	}
	value, known := op.FactOf(tensor.Scalar[int32](-7)).Int()
	_, unknown := op.Fact{Ints: []int{op.UnknownInt}}.Int()
	printsAs(t, "-7 true false", value, known, unknown)

	in := &op.Inference{Inputs: []op.Fact{{}, {Shape: vector}}}
	printsAs(t, "[?,?] [?]", must(in.InputOfRank(0, 2)), must(in.InputOfRank(1, 1)))
	wantError(t, errorOf(in.InputOfRank(1, 2)), codes.InvalidArgument, "input 1 must have rank 2")
}
