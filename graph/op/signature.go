package op

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

var attrKinds = []string{"int", "float", "bool", "string", "type", "shape", "tensor", "func"}

// parse reads an op's signature.
func parse(o Op) (*Def, error) {
	def := &Def{Op: o, Proto: &tfpb.OpDef{}}
	p := &signatureParser{tokens: tokensOf(o.Signature), def: def.Proto}
	p.parse(def)
	if p.wanted != "" {
		return nil, errs.Invalid("signature %q: expected %s, found %q", o.Signature, p.wanted, p.found)
	}
	return def, nil
}

// signatureParser keeps its first mistake, and from then on sees no more tokens.
type signatureParser struct {
	tokens        []string
	def           *tfpb.OpDef
	wanted, found string
}

func (p *signatureParser) parse(def *Def) {
	p.def.Name = p.name()
	p.each("(", ")", func() { p.def.InputArg = append(p.def.InputArg, p.argument()) })
	p.expect("->")
	p.each("(", ")", func() { p.def.OutputArg = append(p.def.OutputArg, p.argument()) })
	if p.peek() == "{" {
		p.each("{", "}", func() { p.def.Attr = append(p.def.Attr, p.attribute()) })
	}
	flags := map[string]*bool{
		"stateful": &p.def.IsStateful, "commutative": &p.def.IsCommutative, "aggregate": &p.def.IsAggregate,
		"allows_uninitialized_input": &p.def.AllowsUninitializedInput,
		"distributed_communication":  &p.def.IsDistributedCommunication,

		"portable": &def.portable, "transient": &def.transient, "random": &def.random,
	}
	for len(p.tokens) > 0 {
		if word := p.next(); flags[word] != nil {
			*flags[word] = true
		} else {
			p.fail("a flag such as stateful", word)
		}
	}
	for _, arg := range slices.Concat(p.def.InputArg, p.def.OutputArg) {
		p.imply(arg.NumberAttr, "int")
		p.imply(arg.TypeAttr, "type")
		p.imply(arg.TypeListAttr, "list(type)")
	}
}

func (p *signatureParser) imply(name, kind string) {
	if name == "" {
		return
	}
	if attr := findAttr(p.def, name); attr == nil {
		p.def.Attr = append(p.def.Attr, &tfpb.OpDef_AttrDef{Name: name, Type: kind})
	} else if attr.Type != kind {
		p.fail(name+" to be declared as "+kind, attr.Type)
	}
}

func (p *signatureParser) argument() *tfpb.OpDef_ArgDef {
	arg := &tfpb.OpDef_ArgDef{Name: p.name()}
	p.expect(":")
	arg.IsRef = p.accept("&")
	word := p.name()
	if p.accept("*") {
		arg.NumberAttr, word = word, p.name()
	}
	if p.accept("...") {
		arg.TypeListAttr = word
	} else if dtype, ok := tensor.ParseDType(word); ok {
		arg.Type = tfpb.DataType(dtype)
	} else {
		arg.TypeAttr = word
	}
	return arg
}

func (p *signatureParser) attribute() *tfpb.OpDef_AttrDef {
	attr := &tfpb.OpDef_AttrDef{Name: p.name()}
	p.expect(":")
	isList := p.accept("list")
	if isList {
		p.expect("(")
	}
	var kind string
	kind, attr.AllowedValues = p.kind()
	attr.Type = kind
	if isList {
		p.expect(")")
		attr.Type = "list(" + kind + ")"
	}
	if p.accept(">=") {
		attr.HasMinimum, attr.Minimum = true, int64(p.integer())
	}
	if !p.accept("=") {
		return attr
	}
	if isList {
		var values []*tfpb.AttrValue
		p.each("[", "]", func() { values = append(values, p.value(kind)) })
		attr.DefaultValue = listOf(values)
	} else {
		attr.DefaultValue = p.value(kind)
	}
	return attr
}

// kind reads the name of a kind of attribute, or a choice of values of one kind.
func (p *signatureParser) kind() (kind string, allowed *tfpb.AttrValue) {
	first := p.peek()
	if slices.Contains(attrKinds, first) && (len(p.tokens) < 2 || p.tokens[1] != "|") {
		return p.next(), nil
	}
	kind = "string"
	if _, ok := tensor.ParseDType(first); ok {
		kind = "type"
	}
	choices := []*tfpb.AttrValue{p.value(kind)}
	for p.accept("|") {
		choices = append(choices, p.value(kind))
	}
	if kind == "string" && len(choices) == 1 && isName(first) {
		p.fail("a kind of attribute: "+strings.Join(attrKinds, ", ")+", a list or a choice", first)
	}
	return kind, listOf(choices)
}

func (p *signatureParser) value(kind string) *tfpb.AttrValue {
	switch kind {
	case "int":
		return Attr(p.integer())
	case "shape":
		return Attr(p.shape())
	}
	word := p.next()
	switch kind {
	case "string":
		return Attr(strings.Trim(word, "'"))
	case "float":
		if f, err := strconv.ParseFloat(word, 32); err == nil {
			return Attr(f)
		}
	case "bool":
		if word == "true" || word == "false" {
			return Attr(word == "true")
		}
	case "type":
		if dtype, ok := tensor.ParseDType(word); ok || word == tensor.Invalid.String() {
			return Attr(dtype)
		}
	}
	p.fail("a default of kind "+kind, word)
	return nil
}

func (p *signatureParser) shape() tensor.PartialShape {
	if p.accept("?") {
		return tensor.PartialShape{}
	}
	var dims []int
	p.each("[", "]", func() { dims = append(dims, p.integer()) })
	return tensor.Ranked(dims...)
}

func (p *signatureParser) integer() int {
	word := p.next()
	value, err := strconv.Atoi(word)
	if err != nil {
		p.fail("an integer", word)
	}
	return value
}

func (p *signatureParser) name() string {
	word := p.next()
	if !isName(word) {
		p.fail("a name", word)
	}
	return word
}

// each reads a list of items with commas between them.
func (p *signatureParser) each(open, end string, item func()) {
	p.expect(open)
	if p.accept(end) {
		return
	}
	for item(); p.accept(","); {
		item()
	}
	p.expect(end)
}

func (p *signatureParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *signatureParser) next() string {
	token := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *signatureParser) accept(token string) bool {
	if p.peek() != token {
		return false
	}
	p.next()
	return true
}

func (p *signatureParser) expect(token string) {
	if !p.accept(token) {
		p.fail(strconv.Quote(token), p.peek())
	}
}

func (p *signatureParser) fail(wanted, found string) {
	if p.wanted == "" {
		p.wanted, p.found, p.tokens = wanted, found, nil
	}
}
