package actors_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/wire"
)

// garbler overwrites some bytes of one frame, counting those to and from the links that it accepts.
type garbler struct {
	countdown, offset int
	patch             []byte
}

type garbledLink struct {
	network.Link
	*garbler
}

func (l garbledLink) Send(frame network.Frame) { l.Link.Send(l.garble(frame)) }

type garbledReceiver struct {
	network.Receiver
	*garbler
}

func (r garbledReceiver) Received(frame network.Frame) { r.Receiver.Received(r.garble(frame)) }

func (g *garbler) before(accept network.Acceptor) network.Acceptor {
	return func(link network.Link) network.Receiver { return garbledReceiver{accept(garbledLink{link, g}), g} }
}

// garble leaves the frame as it is if the change is one that a link's codec would refuse.
func (g *garbler) garble(frame network.Frame) network.Frame {
	if g.countdown--; g.countdown != -1 {
		return frame
	}
	whole, changed := proto.CloneOf(frame.Frame), network.Frame{Frame: new(wire.Frame)}
	for _, value := range frame.Values {
		whole.Tensors = append(whole.Tensors, value.Proto())
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(whole)
	at := min(g.offset, len(data))
	data = append(data[:at:at], append(g.patch[:len(g.patch):len(g.patch)], data[min(at+len(g.patch), len(data)):]...)...)
	if err != nil || proto.Unmarshal(data, changed.Frame) != nil {
		return frame
	}
	for _, head := range changed.Tensors {
		if shape, _ := tensor.ShapeFromProto(head.GetTensorShape()).Full(); shape.Check() != nil || shape.Size() > 1<<16 {
			return frame
		}
		value, err := tensor.FromProto(head)
		if err != nil {
			return frame
		}
		changed.Values = append(changed.Values, value.Freeze())
	}
	changed.Tensors = nil
	return changed
}

// converse has a client use each part of the protocol, and returns the first error.
func (w *world) converse(ctx context.Context) error {
	p, err := w.register(w.chain("Increment", 0, 1, 0))
	if err != nil {
		return err
	}
	if _, err := runStep(ctx, p, 1); err != nil {
		return err
	}
	client, err := w.session.NewEager(eager.Options{})
	expect.OK(w.t, err)
	b := w.builder()
	function, err := b.Function("Across", b.Op("Increment", b.Op("Increment", b.Arg("x", tensor.Int32)).On(worker(0))).On(worker(1)))
	expect.OK(w.t, err)
	expect.OK(w.t, client.AddFunctions(function))
	first, err := client.Put(ctx, tensor.Of([]int32{1, 2}), worker(0))
	if err != nil {
		return err
	}
	second, err := client.Run(ctx, eager.Op{Name: "Neg", Device: worker(1)}, first)
	if err != nil {
		return err
	}
	sums, err := client.Exchange(ctx, "CollectiveReduceV2", op.With("merge_op", "Add", "final_op", "Id"), first, second[0])
	if err != nil {
		return err
	}
	first.Release()
	results, err := client.Run(ctx, eager.Op{Name: "Across", Device: worker(0)}, sums[1])
	if err == nil {
		_, err = results[0].Tensor(ctx)
	}
	return err
}

func FuzzNoFrameCrashesATaskOrSpoilsItForOtherClients(f *testing.F) {
	f.Add(uint8(255), uint16(0), []byte{})
	for frame := range uint8(60) {
		f.Add(frame, uint16(frame), []byte{1})
	}
	f.Fuzz(func(t *testing.T, frame uint8, offset uint16, patch []byte) {
		w, g := newWorld(t, 1, 2, increment), &garbler{int(frame), int(offset), patch}
		var members []actors.Member
		for task, name := range w.session.Tasks() {
			w.network.Listen(address(task), g.before(w.workers[task].Accept))
			members = append(members, actors.Member{Task: name, Address: address(task)})
		}
		err := w.converse(w.within(time.Second))
		if err != nil && (len(patch) == 0 || strings.Contains(err.Error(), "panicked")) {
			t.Fatal(err)
		}

		g.countdown = -1
		w.client.Close()
		w.Sleep(3 * time.Second) // A link that is out of step ends by then.
		w.client = w.start(w.session.Client().Name.Task())
		w.session, err = w.client.NewSession(members...)
		expect.OK(t, err)
		expect.OK(t, w.converse(w.within(time.Second)))
	})
}
