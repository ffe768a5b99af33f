// Package statements declares the imports and variables that the manual's snippets take for granted.
package statements

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/cluster/identitylookup/disthash"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/cluster/etcd"
	"github.com/tensortroupe/troupe/cluster/hosted"
	"github.com/tensortroupe/troupe/cluster/watch"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

var (
	ctx   context.Context
	rt    *troupe.Runtime
	model *troupe.Model
	spec  cluster.Spec
	node  *cluster.Node

	pixels, data []float32
	images       [][]float32
	feeds        troupe.Tensors
	batch        func(int) troupe.Tensors

	counter, total, gradient0, gradient1, gradient2 *troupe.Handle

	def, want *tfpb.GraphDef
	g         *graph.Graph
	n         *graph.Node
	newMatMul func(*op.Node) (op.Kernel, error)

	system      *actor.ActorSystem
	provider    protocluster.ClusterProvider
	host        string
	port, index int

	workload chaos.Workload
	mux      *http.ServeMux
	file     *os.File
)

// Each import is used here or above, so that any set of snippets compiles.
var _ = []any{
	binary.Write, fmt.Sprint, time.Minute, disthash.New, etcd.Registry{}, hosted.Kind, watch.Handler,
	compile.Auto, infer.Graph, optimize.None, tensor.From,
}
