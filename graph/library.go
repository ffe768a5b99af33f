package graph

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Library is all that a node can name as its op: a registry's ops, and some
// functions. Its functions never change.
type Library struct {
	ops       *op.Registry
	functions map[string]*tfpb.FunctionDef
}

// NewLibrary returns a library. A function's body is checked only when it is instantiated.
func NewLibrary(ops *op.Registry, functions ...*tfpb.FunctionDef) (*Library, error) {
	return (&Library{ops: ops}).With(functions...)
}

// With returns a library that has more functions. One may be given again, but not changed.
func (l *Library) With(functions ...*tfpb.FunctionDef) (*Library, error) {
	larger := &Library{ops: l.ops, functions: make(map[string]*tfpb.FunctionDef, len(l.functions)+len(functions))}
	maps.Copy(larger.functions, l.functions)
	for _, function := range functions {
		name := function.GetSignature().GetName()
		switch earlier := larger.functions[name]; {
		case name == "":
			return nil, errs.Invalid("a function has no name")
		case l.ops.Find(name) != nil:
			return nil, errs.Invalid("function %q has the name of an op", name)
		case earlier != nil && !proto.Equal(earlier, function):
			return nil, errs.Invalid("two different functions are called %q", name)
		}
		larger.functions[name] = function
	}
	return larger, nil
}

// Without returns a library that lacks a function.
func (l *Library) Without(name string) (*Library, error) {
	if l.functions[name] == nil {
		return nil, l.noSuchFunction(name)
	}
	smaller := &Library{ops: l.ops, functions: maps.Clone(l.functions)}
	delete(smaller.functions, name)
	return smaller, nil
}

func (l *Library) noSuchFunction(name string) error {
	return errs.New(codes.NotFound, "there is no function %q; the library has %s", name, wording.Nearest(name, maps.Keys(l.functions)))
}

// Find returns the op or the signature of the function of this name, or nil.
func (l *Library) Find(name string) *op.Def {
	if function := l.functions[name]; function != nil {
		return &op.Def{Proto: function.GetSignature()}
	}
	return l.ops.Find(name)
}

// Function returns the function of this name, or nil.
func (l *Library) Function(name string) *tfpb.FunctionDef { return l.functions[name] }

// usedBy returns the functions that the nodes name, and that those name in turn, in order of name.
func (l *Library) usedBy(nodes []*tfpb.NodeDef) []*tfpb.FunctionDef {
	if len(l.functions) == 0 {
		return nil
	}
	used := map[string]*tfpb.FunctionDef{}
	pending := slices.Clone(nodes)
	var use func(name string, attrs op.Attrs)
	use = func(name string, attrs op.Attrs) {
		if function := l.functions[name]; function != nil && used[name] == nil {
			used[name] = function
			pending = append(pending, function.GetNodeDef()...)
		}
		for key := range attrs {
			for _, callee := range append(slices.Clip(attrs.Funcs(key)), attrs.Func(key)) {
				use(callee.GetName(), callee.GetAttr())
			}
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		use(pending[0].GetOp(), pending[0].GetAttr())
	}
	return slices.SortedFunc(maps.Values(used), func(a, b *tfpb.FunctionDef) int {
		return strings.Compare(a.GetSignature().GetName(), b.GetSignature().GetName())
	})
}

// Function is a function's body, for particular values of its attributes.
type Function struct {
	*Graph
	Name    string
	Args    []*Node  // an _Arg node for each tensor that it takes
	Results []Output // each tensor that it returns
	Effects []*Node  // its control outputs, which run whether or not a result needs them
}

// Instantiate returns the body of a function, given its name and its attributes' values.
func (l *Library) Instantiate(callee *tfpb.NameAttrList) (*Function, error) {
	def := l.functions[callee.GetName()]
	if def == nil {
		return nil, l.noSuchFunction(callee.GetName())
	}
	f := &instantiation{Function: Function{Graph: New(l), Name: callee.GetName()}, def: def, args: map[string][]Output{}}
	if err := f.build(callee.GetAttr()); err != nil {
		return nil, errs.New(errs.Code(err), "in function %q: %w", f.Name, err)
	}
	return &f.Function, nil
}

type instantiation struct {
	Function
	def  *tfpb.FunctionDef
	args map[string][]Output
}

func (f *instantiation) build(attrs op.Attrs) error {
	signature, err := f.Library.Find(f.Name).Bind(f.Name, attrs)
	if err != nil {
		return err
	}
	if err := f.addDefs(f.def.GetNodeDef(), signature.Attrs); err != nil {
		return err
	}
	for _, n := range f.nodes {
		if n.Op == "_Arg" || n.Op == "_Retval" {
			return n.Errorf("a body can't have this op: arguments and results belong in the signature")
		}
	}
	for _, arg := range f.def.GetSignature().GetInputArg() {
		first, end, _ := signature.InputRange(arg.GetName())
		f.args[arg.GetName()] = []Output{}
		for i := first; i < end; i++ {
			n, err := f.Add(arg.GetName(), "_Arg", op.With("T", signature.InputTypes[i], "index", i))
			if err != nil {
				return err
			}
			f.Args, f.args[arg.GetName()] = append(f.Args, n), append(f.args[arg.GetName()], n.Out(0))
		}
	}
	if err := f.connect(f.def.GetNodeDef(), f.resolve); err != nil {
		return err
	}
	if err := f.findResults(signature.OutputTypes); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(f.def.GetControlRet())) {
		effect, err := f.Lookup(f.def.GetControlRet()[key])
		if err != nil {
			return errs.Invalid("control output %q: %w", key, err)
		}
		f.Effects = append(f.Effects, effect)
	}
	return f.Validate()
}

func (f *instantiation) findResults(types []tensor.DType) error {
	for _, arg := range f.def.GetSignature().GetOutputArg() {
		source, ok := f.def.GetRet()[arg.GetName()]
		if !ok {
			return errs.Invalid("nothing is returned for output %q", arg.GetName())
		}
		outputs, err := f.resolve(source)
		if err != nil {
			return errs.Invalid("output %q: %w", arg.GetName(), err)
		}
		f.Results = append(f.Results, outputs...)
	}
	if len(f.Results) != len(types) {
		return errs.Invalid("the body returns %d tensors, but the signature has %d", len(f.Results), len(types))
	}
	for i, result := range f.Results {
		if got := result.DType().Base(); got != tensor.Invalid && got != types[i] {
			return errs.Invalid("output %d must be %v, but %q is %v", i, types[i], result.String(), got)
		}
	}
	return nil
}

// resolve finds "argument", "argument:0", "node:output" or "node:output:0". Without a number it is the whole list.
func (f *instantiation) resolve(name string) ([]Output, error) {
	parts := strings.Split(name, ":")
	outputs, isArg := f.args[parts[0]]
	if isArg && (len(parts) == 1 || len(parts) == 2 && strings.Trim(parts[1], "0123456789") == "") {
		parts = parts[1:]
	} else {
		n, err := f.Lookup(parts[0])
		if err != nil {
			return nil, err
		}
		if n.Def == nil {
			return []Output{n.Out(0)}, nil
		}
		if len(parts) < 2 {
			return nil, errs.Invalid("in a function, a node's output is spelled NODE:OUTPUT:NUMBER")
		}
		first, end, ok := n.OutputRange(parts[1])
		if !ok {
			return nil, errs.Invalid("%s has no output called %q; it has %s", n.Op, parts[1], wording.Choices(outputNames(n.Def)))
		}
		outputs, parts = nil, parts[2:]
		for i := first; i < end; i++ {
			outputs = append(outputs, n.Out(i))
		}
	}
	if len(parts) == 0 {
		return outputs, nil
	}
	index, err := strconv.Atoi(parts[0])
	if err != nil || index < 0 || index >= len(outputs) || len(parts) > 1 {
		return nil, errs.Invalid("%q must end in a number below %d", name, len(outputs))
	}
	return outputs[index : index+1], nil
}

func outputNames(def *op.Def) (names []string) {
	for _, arg := range def.Proto.GetOutputArg() {
		names = append(names, arg.GetName())
	}
	return names
}

// substitute returns attrs with each placeholder replaced by its value in given,
// in the attributes of function values too.
func substitute(attrs, given op.Attrs, depth int) (op.Attrs, error) {
	const maxDepth = 32
	if depth > maxDepth {
		return nil, errs.New(codes.ResourceExhausted, "function attributes nest deeper than the limit of %d", maxDepth)
	}
	var changed op.Attrs
	for name, value := range attrs {
		replacement, err := substituteValue(value, given, depth)
		if err != nil {
			return nil, err
		}
		if replacement != value {
			if changed == nil {
				changed = maps.Clone(attrs)
			}
			changed[name] = replacement
		}
	}
	if changed == nil {
		return attrs, nil
	}
	return changed, nil
}

func substituteValue(value *tfpb.AttrValue, given op.Attrs, depth int) (*tfpb.AttrValue, error) {
	if name := value.GetPlaceholder(); name != "" {
		if given[name] == nil {
			return nil, errs.Invalid("there is no value for the attribute placeholder %q", name)
		}
		return given[name], nil
	}
	callees := slices.Clone(value.GetList().GetFunc())
	if value.GetFunc() != nil {
		callees = append(callees, value.GetFunc())
	}
	for i, callee := range callees {
		attrs, err := substitute(callee.GetAttr(), given, depth+1)
		if err != nil {
			return nil, err
		}
		callees[i] = &tfpb.NameAttrList{Name: callee.GetName(), Attr: attrs}
	}
	switch {
	case value.GetFunc() != nil:
		return op.Attr(callees[0]), nil
	case len(callees) > 0:
		return op.Attr(callees), nil
	}
	return value, nil
}

// Ops returns the registry in which the library finds ops.
func (l *Library) Ops() *op.Registry { return l.ops }
