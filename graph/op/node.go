package op

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// maxListLength bounds a list argument, whose length an attribute gives.
const maxListLength = 1 << 20

// Node is one use of an op: its attributes, with defaults filled in, and the
// types that follow from them. An argument that is a list has an entry for each tensor.
type Node struct {
	Name        string
	Device      string
	Def         *Def
	InputTypes  []tensor.DType
	OutputTypes []tensor.DType
	Constants   *Constants // of the task that prepares the kernel; nil elsewhere
	Ops         *Registry  // for a kernel that is made of other ops; nil outside a graph
	Attrs
}

// Bind checks attributes against the signature and returns the node that they
// make. Attributes that the signature lacks are kept, and mean nothing to it.
func (d *Def) Bind(name string, attrs Attrs) (Node, error) {
	n := Node{Name: name, Def: d, Attrs: make(Attrs, max(len(attrs), len(d.Proto.GetAttr())))}
	maps.Copy(n.Attrs, attrs)
	for _, attr := range d.Proto.GetAttr() {
		if n.Attrs[attr.GetName()] == nil {
			if attr.GetDefaultValue() == nil {
				return Node{}, errs.Invalid("attribute %q (%s) is missing", attr.GetName(), attr.GetType())
			}
			n.Attrs[attr.GetName()] = attr.GetDefaultValue()
		} else if err := checkAttr(attr, n.Attrs); err != nil {
			return Node{}, err
		}
	}
	var err error
	if n.InputTypes, err = n.typesOf(d.Proto.GetInputArg()); err != nil {
		return Node{}, err
	}
	n.OutputTypes, err = n.typesOf(d.Proto.GetOutputArg())
	return n, err
}

func checkAttr(attr *tfpb.OpDef_AttrDef, attrs Attrs) error {
	name, value := attr.GetName(), attrs[attr.GetName()]
	kind, amount := describe(value)
	// Old graphs store an empty list as no value at all.
	emptyList := (kind == "list" || kind == "nothing") && strings.HasPrefix(attr.GetType(), "list")
	if kind != attr.GetType() && !emptyList {
		return errs.Invalid("attribute %q must be %s, but is %s", name, attr.GetType(), kind)
	}
	if (name == "shared_name" || name == "container") && !utf8.Valid(value.GetS()) { // A handle could not be sent.
		return errs.Invalid("attribute %q must be UTF-8, but is %q", name, value.GetS())
	}
	if kind == "int" {
		amount = attrs.Int(name)
	}
	if attr.GetHasMinimum() && int64(amount) < attr.GetMinimum() {
		return errs.Invalid("attribute %q must be at least %d, but is %d", name, attr.GetMinimum(), amount)
	}
	if attr.GetAllowedValues() == nil || kind == "type" && slices.Contains(attr.GetAllowedValues().GetList().GetType(), value.GetType()) {
		return nil
	}
	allowed := spell(attr.GetAllowedValues())
	for _, word := range spell(value) {
		if !slices.Contains(allowed, word) {
			return errs.Invalid("attribute %q can't be %q; the choices are %s", name, word, wording.Choices(allowed))
		}
	}
	return nil
}

// spell returns the strings or types that a value or list holds.
func spell(value *tfpb.AttrValue) []string {
	if value.GetList() == nil {
		value = listOf([]*tfpb.AttrValue{value})
	}
	list := Attrs{"": value}
	return append(list.Strs(""), convertAll(list.Types(""), tensor.DType.String)...)
}

func (n *Node) typesOf(args []*tfpb.OpDef_ArgDef) ([]tensor.DType, error) {
	types := make([]tensor.DType, 0, len(args))
	for _, arg := range args {
		count, first := n.count(arg), len(types)
		if count < 0 || count > maxListLength {
			return nil, errs.Invalid("argument %q must have from 0 to %d tensors, but has %d", arg.GetName(), maxListLength, count)
		}
		if arg.GetTypeListAttr() != "" {
			types = append(types, n.Types(arg.GetTypeListAttr())...)
		} else {
			dtype := tensor.DType(arg.GetType())
			if arg.GetTypeAttr() != "" {
				dtype = n.Type(arg.GetTypeAttr())
			}
			for range count {
				types = append(types, dtype)
			}
		}
		for i := first; arg.GetIsRef() && i < len(types); i++ {
			types[i] = types[i].Ref()
		}
	}
	return types, nil
}

func (a Attrs) count(arg *tfpb.OpDef_ArgDef) int {
	switch {
	case arg.GetTypeListAttr() != "":
		return len(a[arg.GetTypeListAttr()].GetList().GetType())
	case arg.GetNumberAttr() != "":
		return a.Int(arg.GetNumberAttr())
	}
	return 1
}

// Origins returns the name and the op of each node that the optimizer has fused into this one, if it is a _FusedElementwise.
func (n *Node) Origins() (names, ops []string) {
	if names, ops = n.Strs("nodes"), n.Strs("ops"); n.Def.Proto.GetName() != "_FusedElementwise" || len(names) != len(ops) {
		return nil, nil
	}
	return names, ops
}

// InputRange returns which inputs make up the named argument: first to end-1.
func (n *Node) InputRange(argument string) (first, end int, ok bool) {
	return n.span(n.Def.Proto.GetInputArg(), argument)
}

// OutputRange returns which outputs make up the named argument: first to end-1.
func (n *Node) OutputRange(argument string) (first, end int, ok bool) {
	return n.span(n.Def.Proto.GetOutputArg(), argument)
}

func (n *Node) span(args []*tfpb.OpDef_ArgDef, name string) (first, end int, ok bool) {
	for _, arg := range args {
		first, end = end, end+n.count(arg)
		if arg.GetName() == name {
			return first, end, true
		}
	}
	return 0, 0, false
}

// InferAttrs returns attrs with the types and counts added that the inputs imply.
// Where an op has several lists of inputs, attrs must give all lengths but one.
func (d *Def) InferAttrs(attrs Attrs, inputs []tensor.DType) (Attrs, error) {
	inferred := make(Attrs, len(attrs)+2)
	maps.Copy(inferred, attrs)
	args := d.Proto.GetInputArg()
	lengthOf := func(arg *tfpb.OpDef_ArgDef) string {
		if name := arg.GetNumberAttr() + arg.GetTypeListAttr(); attrs[name] == nil {
			return name
		}
		return ""
	}
	open, sharing, spare := "", 0, len(inputs)
	for _, arg := range args {
		switch name := lengthOf(arg); {
		case name == "":
			spare -= attrs.count(arg)
		case open != "" && name != open:
			return nil, errs.Invalid("%s has several lists of inputs: give attribute %q or %q", d.Proto.GetName(), open, name)
		default:
			open, sharing = name, sharing+1
		}
	}
	if spare < 0 || spare > 0 && (sharing == 0 || spare%sharing != 0) {
		return nil, errs.Invalid("%s can't take %d inputs; its arguments are %q", d.Proto.GetName(), len(inputs),
			convertAll(args, (*tfpb.OpDef_ArgDef).GetName))
	}
	for _, arg := range args {
		count := attrs.count(arg)
		if lengthOf(arg) != "" {
			count = spare / sharing
		}
		if count < 0 || count > len(inputs) {
			return nil, errs.Invalid("argument %q can't have %d tensors", arg.GetName(), count)
		}
		if name := arg.GetNumberAttr(); inferred.lacks(name) {
			inferred[name] = Attr(count)
		}
		if name := arg.GetTypeListAttr(); inferred.lacks(name) {
			inferred[name] = Attr(convertAll(inputs[:count], tensor.DType.Base))
		}
		if name := arg.GetTypeAttr(); inferred.lacks(name) && count > 0 {
			inferred[name] = Attr(inputs[0].Base())
		}
		inputs = inputs[count:]
	}
	return inferred, nil
}

func (a Attrs) lacks(name string) bool { return name != "" && a[name] == nil }

func findAttr(def *tfpb.OpDef, name string) *tfpb.OpDef_AttrDef {
	for _, attr := range def.GetAttr() {
		if attr.GetName() == name {
			return attr
		}
	}
	return nil
}
