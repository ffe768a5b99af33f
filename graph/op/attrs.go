package op

import (
	"reflect"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Attrs are a node's attributes. A [Node]'s have been checked against its op's
// signature, so the accessors return no error; an absent one reads as zero.
// Graphs share the values, so replace a value rather than change it.
type Attrs map[string]*tfpb.AttrValue

// Int returns an int attribute.
func (a Attrs) Int(name string) int { return int(a[name].GetI()) }

// Float returns a float attribute.
func (a Attrs) Float(name string) float32 { return a[name].GetF() }

// Bool returns a bool attribute.
func (a Attrs) Bool(name string) bool { return a[name].GetB() }

// Str returns a string attribute.
func (a Attrs) Str(name string) string { return string(a[name].GetS()) }

// Type returns a type attribute.
func (a Attrs) Type(name string) tensor.DType { return tensor.DType(a[name].GetType()) }

// Shape returns a shape attribute. An absent one is unknown.
func (a Attrs) Shape(name string) tensor.PartialShape {
	if a[name] == nil {
		return tensor.PartialShape{}
	}
	return tensor.ShapeFromProto(a[name].GetShape())
}

// Tensor decodes a tensor attribute.
func (a Attrs) Tensor(name string) (*tensor.Tensor, error) {
	return tensor.FromProto(a[name].GetTensor())
}

// Func returns a func attribute.
func (a Attrs) Func(name string) *tfpb.NameAttrList { return a[name].GetFunc() }

// Ints returns a list(int) attribute.
func (a Attrs) Ints(name string) []int {
	return convertAll(a[name].GetList().GetI(), func(i int64) int { return int(i) })
}

// Floats returns a list(float) attribute.
func (a Attrs) Floats(name string) []float32 { return a[name].GetList().GetF() }

// Strs returns a list(string) attribute.
func (a Attrs) Strs(name string) []string {
	return convertAll(a[name].GetList().GetS(), func(s []byte) string { return string(s) })
}

// Types returns a list(type) attribute.
func (a Attrs) Types(name string) []tensor.DType {
	return convertAll(a[name].GetList().GetType(), func(t tfpb.DataType) tensor.DType { return tensor.DType(t) })
}

// Shapes returns a list(shape) attribute.
func (a Attrs) Shapes(name string) []tensor.PartialShape {
	return convertAll(a[name].GetList().GetShape(), tensor.ShapeFromProto)
}

// Funcs returns a list(func) attribute.
func (a Attrs) Funcs(name string) []*tfpb.NameAttrList { return a[name].GetList().GetFunc() }

func convertAll[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, value := range from {
		to[i] = convert(value)
	}
	return to
}

// Attr returns the attribute for a Go value: an int, int64, float32, float64, bool,
// string, [tensor.DType], [tensor.Shape], [tensor.PartialShape], *[tensor.Tensor] or
// *[tfpb.NameAttrList], or a slice of one of those. Any other gives an attribute
// with no value, which no signature accepts.
func Attr(value any) *tfpb.AttrValue {
	attr := &tfpb.AttrValue{}
	switch v := value.(type) {
	case *tfpb.AttrValue:
		return v
	case int:
		attr.Value = &tfpb.AttrValue_I{I: int64(v)}
	case int64:
		attr.Value = &tfpb.AttrValue_I{I: v}
	case float32:
		attr.Value = &tfpb.AttrValue_F{F: v}
	case float64:
		attr.Value = &tfpb.AttrValue_F{F: float32(v)}
	case bool:
		attr.Value = &tfpb.AttrValue_B{B: v}
	case string:
		attr.Value = &tfpb.AttrValue_S{S: []byte(v)}
	case tensor.DType:
		attr.Value = &tfpb.AttrValue_Type{Type: tfpb.DataType(v)}
	case tensor.Shape:
		return Attr(v.Partial())
	case tensor.PartialShape:
		attr.Value = &tfpb.AttrValue_Shape{Shape: v.Proto()}
	case *tensor.Tensor:
		if v.Err() == nil {
			attr.Value = &tfpb.AttrValue_Tensor{Tensor: v.Proto()}
		}
	case *tfpb.NameAttrList:
		attr.Value = &tfpb.AttrValue_Func{Func: v}
	default:
		if slice := reflect.ValueOf(value); slice.Kind() == reflect.Slice {
			items := make([]*tfpb.AttrValue, slice.Len())
			for i := range items {
				items[i] = Attr(slice.Index(i).Interface())
			}
			return listOf(items)
		}
	}
	return attr
}

// With returns attributes from alternating names and values, as [Attr] takes them.
func With(namesAndValues ...any) Attrs {
	attrs := make(Attrs, len(namesAndValues)/2)
	for i := 0; i < len(namesAndValues); i += 2 {
		name, _ := namesAndValues[i].(string)
		attrs[name] = &tfpb.AttrValue{}
		if i+1 < len(namesAndValues) {
			attrs[name] = Attr(namesAndValues[i+1])
		}
	}
	return attrs
}

func listOf(items []*tfpb.AttrValue) *tfpb.AttrValue {
	list := &tfpb.AttrValue_ListValue{}
	for _, item := range items {
		switch v := item.GetValue().(type) {
		case *tfpb.AttrValue_I:
			list.I = append(list.I, v.I)
		case *tfpb.AttrValue_F:
			list.F = append(list.F, v.F)
		case *tfpb.AttrValue_B:
			list.B = append(list.B, v.B)
		case *tfpb.AttrValue_S:
			list.S = append(list.S, v.S)
		case *tfpb.AttrValue_Type:
			list.Type = append(list.Type, v.Type)
		case *tfpb.AttrValue_Shape:
			list.Shape = append(list.Shape, v.Shape)
		case *tfpb.AttrValue_Tensor:
			list.Tensor = append(list.Tensor, v.Tensor)
		case *tfpb.AttrValue_Func:
			list.Func = append(list.Func, v.Func)
		default:
			return &tfpb.AttrValue{}
		}
	}
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_List{List: list}}
}

// describe returns a value's kind, as a signature spells it, and its length if
// it is a list. An empty list's kind is just "list".
func describe(value *tfpb.AttrValue) (kind string, length int) {
	switch v := value.GetValue().(type) {
	case *tfpb.AttrValue_I:
		return "int", 0
	case *tfpb.AttrValue_F:
		return "float", 0
	case *tfpb.AttrValue_B:
		return "bool", 0
	case *tfpb.AttrValue_S:
		return "string", 0
	case *tfpb.AttrValue_Type:
		return "type", 0
	case *tfpb.AttrValue_Shape:
		return "shape", 0
	case *tfpb.AttrValue_Tensor:
		return "tensor", 0
	case *tfpb.AttrValue_Func:
		return "func", 0
	case *tfpb.AttrValue_Placeholder:
		return "placeholder", 0
	case *tfpb.AttrValue_List:
		l := v.List
		lengths := [...]int{
			len(l.GetI()), len(l.GetF()), len(l.GetB()), len(l.GetS()),
			len(l.GetType()), len(l.GetShape()), len(l.GetTensor()), len(l.GetFunc()),
		}
		for i, length := range lengths {
			if length > 0 {
				return "list(" + attrKinds[i] + ")", length
			}
		}
		return "list", 0
	}
	return "nothing", 0
}
