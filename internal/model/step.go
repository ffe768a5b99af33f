package model

import (
	"encoding/binary"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Tensors are tensors by name.
type Tensors = map[string]*tensor.Tensor

// Step is the root package's Step.
type Step struct {
	Signature        string
	Feeds            Tensors
	Fetches, Targets []string
}

// AppendKey appends what is the same for all steps that one program can run.
func (step Step) AppendKey(key []byte) []byte {
	var few [8]string
	feeds := few[:0]
	for name := range step.Feeds {
		feeds = append(feeds, name)
	}
	slices.Sort(feeds)
	for _, names := range [...][]string{{step.Signature}, feeds, step.Fetches, step.Targets} {
		for _, name := range names {
			key = append(binary.AppendUvarint(key, uint64(len(name))+1), name...)
		}
		key = append(key, 0)
	}
	return key
}

// Binding relates a step's names to the graph's.
type Binding struct {
	request   compile.Request
	feedKeys  []string
	defaults  []*tensor.Tensor // for the request's other feeds
	fetchKeys []string
	Explain   func(error) error // puts an error in the step's own terms

	ChangesState bool // set by [Model.Prepare]
}

// Bind looks up a step's names.
func (m *Model) Bind(step Step) (Binding, error) {
	b := Binding{feedKeys: slices.Sorted(maps.Keys(step.Feeds)), fetchKeys: slices.Clone(step.Fetches)}
	b.request.Targets, b.Explain = slices.Clone(step.Targets), func(err error) error { return err }
	if step.Signature == "" {
		b.request.Feeds, b.request.Fetches = b.feedKeys, b.fetchKeys
		return b, nil
	}
	signature, ok := m.Signatures[step.Signature]
	if !ok {
		return b, m.NoSuchSignature(step.Signature)
	}
	if len(b.fetchKeys) == 0 {
		b.fetchKeys = slices.Sorted(maps.Keys(signature.Outputs))
	}
	var err error
	if b.request.Feeds, err = endpoints(step.Signature, "input", signature.Inputs, b.feedKeys); err != nil {
		return b, err
	}
	if b.request.Fetches, err = endpoints(step.Signature, "output", signature.Outputs, b.fetchKeys); err != nil {
		return b, err
	}
	for _, key := range slices.Sorted(maps.Keys(signature.Defaults)) {
		if input, ok := signature.Inputs[key]; ok && !slices.Contains(b.feedKeys, key) {
			b.request.Feeds, b.defaults = append(b.request.Feeds, input.Name), append(b.defaults, signature.Defaults[key])
		}
	}
	b.Explain = func(err error) error {
		for _, key := range slices.Sorted(maps.Keys(signature.Inputs)) {
			input := signature.Inputs[key]
			if cause := errs.From(err); cause.Op == "Placeholder" && cause.Node+":0" == input.Name {
				return errs.Invalid("signature %q needs its input %q, of %v; its inputs are %s", step.Signature, key, input.Spec, wording.Keys(signature.Inputs))
			}
		}
		return err
	}
	return b, nil
}

func endpoints(signature, kind string, all map[string]savedmodel.Endpoint, keys []string) ([]string, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		endpoint, ok := all[key]
		if !ok {
			return nil, errs.Invalid("signature %q has no %s %q; its %ss are %s", signature, kind, key, kind, wording.Keys(all))
		}
		names[i] = endpoint.Name
	}
	return names, nil
}

// NoSuchSignature returns the error for a signature that the model lacks.
func (m *Model) NoSuchSignature(name string) error {
	return errs.New(codes.NotFound, "the model has no signature %q; it has %s", name, wording.Keys(m.Signatures))
}

// AppendFeeds appends a step's feeds, and the signature's defaults, in the program's order.
func (b *Binding) AppendFeeds(feeds []*tensor.Tensor, named Tensors) []*tensor.Tensor {
	for _, key := range b.feedKeys {
		feeds = append(feeds, named[key])
	}
	return append(feeds, b.defaults...)
}

// Name gives a program's results the step's names.
func (b *Binding) Name(results []*tensor.Tensor) Tensors {
	fetched := make(Tensors, len(results))
	for i, key := range b.fetchKeys {
		fetched[key] = results[i]
	}
	return fetched
}
