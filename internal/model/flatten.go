package model

import (
	"context"
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/savedmodel"
)

// Flatten returns what each of a model's requests would run.
func Flatten(ctx context.Context, g *graph.Graph, s *Source) (flats []*graph.Graph, err error) {
	for _, request := range requestsOf(g, s) {
		if len(request.Fetches)+len(request.Targets) == 0 {
			continue
		}
		flat, err := compile.Flatten(ctx, g, request)
		if err != nil {
			return nil, err
		}
		flats = append(flats, flat)
	}
	return flats, nil
}

// NeededNodes returns the nodes that are in any of some graphs. It is only for counting: its edges are unusable.
func NeededNodes(flats []*graph.Graph) *graph.Graph {
	needed := graph.New(nil)
	for _, flat := range flats {
		for _, n := range flat.Nodes() {
			if needed.Node(n.Name) == nil {
				needed.Copy(n.Name, n)
			}
		}
	}
	return needed
}

// requestsOf returns a SavedModel's startup and signatures, or one request for all of a plain graph.
// Their feeds matter, since what comes before a fed tensor never runs.
func requestsOf(g *graph.Graph, s *Source) (requests []compile.Request) {
	if s.Saved == nil {
		var whole compile.Request
		for _, n := range g.Nodes() {
			whole.Targets = append(whole.Targets, n.Name)
		}
		return append(requests, whole)
	}
	for _, step := range s.Saved.Startup(s.Dir) {
		requests = append(requests, compile.Request{Feeds: slices.Sorted(maps.Keys(step.Feeds)), Targets: step.Targets})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Saved.Signatures)) {
		signature := s.Saved.Signatures[name]
		requests = append(requests, compile.Request{Feeds: tensorNames(signature.Inputs), Fetches: tensorNames(signature.Outputs)})
	}
	return requests
}

func tensorNames(endpoints map[string]savedmodel.Endpoint) (names []string) {
	for _, endpoint := range endpoints {
		names = append(names, endpoint.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
