package compile

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestCheckingBlamesThePassThatBrokeTheGraph(t *testing.T) {
	library, err := graph.NewLibrary(graph.NewRegistry())
	expect.OK(t, err)
	u := &unit{Compiler: &Compiler{options: Options{Config: Config{Check: true}}}, ctx: t.Context(), graph: graph.New(library)}
	n, err := u.graph.Add("n", "NoOp", nil)
	expect.OK(t, err)
	harmless := pass{"harmless", func(*unit) error { return nil }}
	careless := pass{"careless", func(*unit) error { n.After(n); return nil }}
	expect.Error(t, u.run([]pass{harmless, careless, harmless}), codes.InvalidArgument, `pass "careless"`, "cycle")
}
