package eager

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/stream"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

// maxSignatures is how many kinds of operation a client keeps prepared. Past it, it starts afresh.
const maxSignatures = 1024

// operation is one eager op or call, and its message to the dispatcher. It is made of a
// piece for each stream that it uses. If one piece fails, the others are cancelled.
type operation struct {
	pieces     []*piece
	outputs    []*value // its caller is a user of each
	unfinished atomic.Int32
	firstError atomic.Pointer[errs.Error]
	outcome    wait.Promise[struct{}]
	caller     wait.InlineWorker[stream.Item]
	afterwards []func()

	// Room for what most operations have, to save allocating it.
	onePiece  [1]*piece
	oneOutput [1]*value

	// The dispatcher's.
	number    uint64
	cancelled bool
	copies    []*operation // that bring its inputs
}

// piece is the part of an operation that one stream runs. It is a user of its inputs and outputs.
type piece struct {
	stream.Item
	eager           *Client
	operation       *operation
	site            *site
	at              *remoteContext
	inputs, outputs []*value

	// What it does: one of these.
	signature *signature
	lead      *function
	component bool
	copied    *value // one that is on another task

	fewValues  [3]*value // room for most ops' inputs and output
	fewFutures [3]*stream.Future
	isCopy     bool // so its output need not come back
	sentOn     *link.Peer
}

func (o *operation) add(p *piece) {
	p.operation = o
	for _, input := range p.inputs {
		input.Acquire()
	}
	o.pieces = append(o.pieces, p)
	o.unfinished.Add(1)
}

// addOutput returns a new output of the piece, of which the caller is a user too.
func (p *piece) addOutput(dtype tensor.DType) *value {
	v := p.eager.newValue(dtype, p.site, p.at)
	v.Acquire()
	p.outputs = append(p.outputs, v)
	return v
}

// discard lets go of an operation that will not be submitted.
func (o *operation) discard() {
	for _, p := range o.pieces {
		stream.Release(p.inputs)
	}
	o.cleanUp()
}

func (o *operation) cleanUp() {
	for _, f := range o.afterwards {
		f()
	}
}

// signature is an op with its attributes and its inputs' types, prepared once.
type signature struct {
	node    op.Node
	encoded []byte                    // as a NodeDef
	kernels map[string]*stream.Kernel // by local device; the client's lock guards both maps
	calls   map[string]*function      // by the devices of the call and its arguments, if it has no kernel
}

// plan places an op, and adds its pieces to an operation.
func (e *Client) plan(ctx context.Context, work *operation, o Op, inputs []*value) error {
	s, err := e.signature(o, inputs)
	if err != nil {
		return err
	}
	where, err := e.defaultSite(ctx, o, inputs)
	if err != nil {
		return err
	}
	if s.node.Def.Kernel == nil {
		return e.planCall(ctx, work, s, where, o.Device != "", inputs)
	}
	if i := slices.IndexFunc(inputs, isOneResource); i >= 0 && !o.isCopy && !e.options.Explicit {
		where = inputs[i].home()
	}
	p := &piece{eager: e, site: where, signature: s, isCopy: o.isCopy}
	p.inputs, p.outputs = append(p.fewValues[:0:2], inputs...), p.fewValues[2:2]
	if err := e.chooseInputs(ctx, p, e.options.Explicit && !o.isCopy); err != nil {
		return errs.AtNode(err, s.node.Name, o.Name)
	}
	return e.addKernel(ctx, work, p)
}

func (e *Client) addKernel(ctx context.Context, work *operation, p *piece) (err error) {
	if p.at, err = e.remoteContext(ctx, p.site.name.Task()); err != nil {
		return err
	}
	if p.at == nil {
		if p.Action, err = e.kernel(p.signature, p.site); err != nil {
			return err
		}
	}
	work.add(p)
	for _, dtype := range p.signature.node.OutputTypes {
		work.outputs = append(work.outputs, p.addOutput(dtype))
	}
	return nil
}

func isOneResource(v *value) bool { return v.dtype == tensor.Resource && v.components == nil }

func (e *Client) defaultSite(ctx context.Context, o Op, inputs []*value) (*site, error) {
	if o.Device != "" {
		return e.site(ctx, o.Device)
	}
	for _, input := range inputs {
		if input.site != nil && input.components == nil {
			return input.site, nil
		}
	}
	return e.cpu, nil
}

// chooseInputs unpacks a piece's inputs, and checks that they can be used on its device.
func (e *Client) chooseInputs(ctx context.Context, p *piece, explicit bool) error {
	for i, input := range p.inputs {
		if input.components != nil {
			own := slices.IndexFunc(input.components, func(c *value) bool { return c.home().name == p.site.name })
			if own < 0 {
				return errs.Invalid("the op runs on %s, where its packed input %d has no component", p.site.text, i)
			}
			input, p.inputs[i] = input.components[own], input.components[own]
		}
		if explicit && input.home().name != p.site.name {
			return errs.Invalid("the op runs on %s, but input %d is on %s; placement is explicit, so copy it there first", p.site.text, i, input.home().text)
		}
		if err := e.checkAlive(ctx, input); err != nil {
			return err
		}
	}
	return nil
}

func (e *Client) signature(o Op, inputs []*value) (*signature, error) {
	var short [64]byte
	key := append(append(short[:0], o.Name...), 0)
	for _, input := range inputs {
		key = append(key, byte(input.dtype))
	}
	if len(o.Attrs) > 0 {
		attrs, err := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.NameAttrList{Attr: o.Attrs})
		if err != nil {
			return nil, errs.Invalid("the attributes of %s: %w", o.Name, err)
		}
		key = append(append(key, 0), attrs...)
	}
	e.mu.Lock()
	s, library, isFull := e.signatures[string(key)], e.library, len(e.signatures) >= maxSignatures
	e.mu.Unlock()
	if s != nil {
		return s, nil
	}
	s, err := newSignature(library, o, inputs, key)
	if err != nil || len(key) > stream.MaxCachedNode && s.node.Def.Kernel != nil {
		return s, err
	}
	if isFull {
		e.forgetSignatures()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.signatures[string(key)] == nil {
		e.signatures[string(key)] = s
	}
	return e.signatures[string(key)], nil
}

func newSignature(library *graph.Library, o Op, inputs []*value, key []byte) (*signature, error) {
	g := graph.New(library)
	args := make([]graph.Output, len(inputs))
	for i, input := range inputs {
		arg, err := g.Add("input", "_Arg", op.With("T", input.dtype, "index", i))
		if err != nil {
			return nil, err
		}
		args[i] = arg.Out(0)
	}
	n, err := g.Add(o.Name, o.Name, o.Attrs, args...)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(slices.Concat(n.InputTypes, n.OutputTypes), tensor.DType.IsRef) || n.Role() != graph.Ordinary {
		return nil, n.Errorf("references and raw control flow exist only in graphs")
	}
	if err := g.Validate(); err != nil {
		return nil, err
	}
	if n.IsStateful() && n.Def.Kernel != nil { // State such as a random op's counter goes by the node's name.
		n.Name = stream.StatefulName(o.Name, key)
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.NodeDef{Name: n.Name, Op: n.Op, Attr: n.Attrs})
	return &signature{node: n.Node, encoded: encoded, kernels: map[string]*stream.Kernel{}, calls: map[string]*function{}}, err
}

func (e *Client) kernel(s *signature, where *site) (k *stream.Kernel, err error) {
	e.mu.Lock()
	k = s.kernels[where.text]
	e.mu.Unlock()
	if k != nil {
		return k, nil
	}
	if k, err = e.streams.Kernels.Get(where.text, s.encoded); err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		s.kernels[where.text] = k
	}
	return k, err
}

func (e *Client) forgetSignatures() {
	var functions []*function
	e.mu.Lock()
	for _, key := range slices.Sorted(maps.Keys(e.signatures)) {
		s := e.signatures[key]
		for _, call := range slices.Sorted(maps.Keys(s.calls)) {
			functions = append(functions, s.calls[call])
		}
		s.calls = nil // So that a caller who still has the signature caches nothing in it.
	}
	clear(e.signatures)
	e.mu.Unlock()
	for _, f := range functions {
		f.users.Done()
	}
}

// describe says what a piece on another task does.
func (p *piece) describe(o *wire.Operation) {
	switch {
	case p.signature != nil:
		o.Kind = &wire.Operation_Node{Node: p.signature.encoded}
	case p.lead != nil:
		o.Kind = &wire.Operation_Lead{Lead: p.lead.id}
	case p.component:
		o.Kind = &wire.Operation_Component{Component: p.operation.number}
	}
}
