package recovery

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/model"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// A snapshot's file is this line, a line of JSON, a TensorProto for each device,
// and a checksum. docs/recovery.md has the details, which are a promise.
const magic = "troupe checkpoint 1"

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errTorn    = errors.New("the file's checksum is wrong")
)

// snapshot is a model's state after so many steps.
type snapshot struct {
	header
	states deviceStates
}

type header struct {
	Step int `json:"step"`
	origin
	Devices []string `json:"devices"`
}

// origin is what a run must share with a snapshot to resume from it.
type origin struct {
	Model     string `json:"model"`
	ID        string `json:"id"`
	Placement string `json:"placement"`
}

func (c *snapshot) encode(memory *tensor.Pool) ([]byte, error) {
	line, err := json.Marshal(c.header)
	if err != nil {
		return nil, err
	}
	if err := checkRoom(memory, bytesIn(c.states)); err != nil {
		return nil, err
	}
	file := fmt.Appendf(nil, "%s\n%s\n", magic, line)
	messages, room := make([]*tfpb.TensorProto, len(c.states)), crc32.Size
	for i, state := range c.states {
		messages[i] = state.Proto()
		room += binary.MaxVarintLen64 + proto.Size(messages[i])
	}
	file = slices.Grow(file, room)
	for _, message := range messages {
		if file, err = (proto.MarshalOptions{}).MarshalAppend(binary.AppendUvarint(file, uint64(proto.Size(message))), message); err != nil {
			return nil, err
		}
	}
	return binary.LittleEndian.AppendUint32(file, crc32.Checksum(file, castagnoli)), nil
}

// checkRoom asks the budget for two copies of a state: its messages, and the file or the tensors that are made from them.
func checkRoom(memory *tensor.Pool, stateBytes int) error {
	if memory.Limit == nil {
		return nil
	}
	return memory.Limit(2*stateBytes, func() {}) // Take has a limit for one tensor, which a whole state may pass.
}

// bytesIn returns about how much memory some tensors take, with what their strings and variants hold.
func bytesIn(tensors []*tensor.Tensor) (total int) {
	for _, t := range tensors {
		total += t.Size() * t.DType().Size()
		if t.DType() == tensor.String {
			for _, s := range tensor.MustData[string](t) {
				total += len(s)
			}
		} else if t.DType() == tensor.Variant {
			for _, box := range tensor.MustData[tensor.Box](t) {
				if box.Value != nil {
					total += bytesIn(box.Value.Encode().Tensors)
				}
			}
		}
	}
	return total
}

func decodeSnapshot(data []byte, memory *tensor.Pool) (*snapshot, error) {
	end := len(data) - crc32.Size
	if end <= 0 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, errTorn
	}
	line, rest, _ := bytes.Cut(data[:end], []byte("\n"))
	if string(line) != magic {
		return nil, errs.New(codes.FailedPrecondition, "the file starts with %.40q, and this version of Troupe reads only %q", line, magic)
	}
	if err := checkRoom(memory, len(data)); err != nil {
		return nil, err
	}
	c := new(snapshot)
	line, rest, _ = bytes.Cut(rest, []byte("\n"))
	if err := json.Unmarshal(line, &c.header); err != nil || c.Step < 0 {
		return nil, errs.New(codes.DataLoss, "the file's header, %.200q, is not valid", line)
	}
	states := bytes.NewReader(rest)
	for _, name := range c.Devices {
		state, err := decodeState(states)
		if err != nil {
			return nil, errs.New(codes.DataLoss, "the state of %q: %w", name, err)
		}
		c.states = append(c.states, state)
	}
	return c, nil
}

func decodeState(r *bytes.Reader) (*tensor.Tensor, error) {
	stored := new(tfpb.TensorProto)
	if err := (protodelim.UnmarshalOptions{MaxSize: r.Size() + 1}).UnmarshalFrom(r, stored); err != nil {
		return nil, err
	}
	if stored.GetDtype() != tfpb.DataType(tensor.Variant) || !hasAllElements(stored) {
		return nil, errs.Invalid("the tensor is not a whole vector of variants")
	}
	return tensor.FromProto(stored)
}

// hasAllElements reports whether a tensor takes about as much memory as its message does.
func hasAllElements(p *tfpb.TensorProto) bool {
	for _, variant := range p.GetVariantVal() {
		if slices.ContainsFunc(variant.GetTensors(), func(part *tfpb.TensorProto) bool { return !hasAllElements(part) }) {
			return false
		}
	}
	given := len(p.GetStringVal()) + len(p.GetResourceHandleVal()) + len(p.GetVariantVal())
	if tensor.DType(p.GetDtype()).IsPlain() {
		given = len(p.GetTensorContent())
	}
	shape, known := tensor.ShapeFromProto(p.GetTensorShape()).Full()
	return known && shape.Check() == nil && shape.Size() <= given
}

func mismatch(format string, args ...any) error {
	return errs.New(codes.FailedPrecondition, "the checkpoint "+format+"; to start again, remove it or keep checkpoints elsewhere", args...)
}

func (c *snapshot) checkOrigin(want origin) error {
	switch {
	case c.Model != want.Model:
		return mismatch("is of another model: its graph or its first weights differ")
	case c.ID != want.ID:
		return mismatch("has sequence ID %q, but this run has %q", c.ID, want.ID)
	case c.Placement != want.Placement:
		return mismatch("has the placement %q, and not %q", c.Placement, want.Placement)
	}
	return nil
}

func (c *snapshot) checkDevices(want []string) error {
	if !slices.Equal(c.Devices, want) {
		return mismatch("is for the devices %s, but the cluster has %s", wording.Choices(c.Devices), wording.Choices(want))
	}
	return nil
}

// originOf digests a model by its nodes, and not by its file, so that the form in which it is stored doesn't matter.
func originOf(m *model.Model, id string) (origin, error) {
	digest := sha256.New()
	digestNodes(digest, m.Def.GetNode())
	for _, function := range m.Def.GetLibrary().GetFunction() {
		fmt.Fprintf(digest, "%q\n", function.GetSignature().GetName())
		digestNodes(digest, function.GetNodeDef())
	}
	if m.Saved != nil {
		index, err := fs.ReadFile(m.Files, "variables/variables.index") // It has a checksum of each variable.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return origin{}, errs.From(err)
		}
		digest.Write(index)
	}
	return origin{fmt.Sprintf("%x", digest.Sum(nil)), id, m.Options.Placement.String()}, nil
}

func digestNodes(digest io.Writer, nodes []*tfpb.NodeDef) {
	for _, n := range nodes {
		fmt.Fprintf(digest, "%q %q %q %q\n", n.GetName(), n.GetOp(), n.GetDevice(), n.GetInput())
		for _, name := range slices.Sorted(maps.Keys(n.GetAttr())) {
			value, _ := proto.MarshalOptions{Deterministic: true}.Marshal(n.GetAttr()[name]) // At worst it is left out.
			fmt.Fprintf(digest, "%q %x\n", name, sha256.Sum256(value))
		}
	}
}
