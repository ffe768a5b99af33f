package troupe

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
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// A checkpoint's file is this line, a line of JSON, a TensorProto for each device,
// and a checksum. docs/recovery.md has the details, which are a promise.
const checkpointMagic = "troupe checkpoint 1"

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errTorn    = errors.New("its checksum is wrong")
)

// checkpoint is a model's state after so many steps.
type checkpoint struct {
	checkpointHeader
	states deviceStates
}

type checkpointHeader struct {
	Step int `json:"step"`
	checkpointOrigin
	Devices []string `json:"devices"`
}

// checkpointOrigin is what a run must share with a checkpoint to resume from it.
type checkpointOrigin struct {
	Model     string `json:"model"`
	ID        string `json:"id"`
	Placement string `json:"placement"`
}

func (c *checkpoint) encode(memory *tensor.Pool) ([]byte, error) {
	header, err := json.Marshal(c.checkpointHeader)
	if err != nil {
		return nil, err
	}
	if err := checkRoom(memory, bytesIn(c.states)); err != nil {
		return nil, err
	}
	file := fmt.Appendf(nil, "%s\n%s\n", checkpointMagic, header)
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

func decodeCheckpoint(data []byte, memory *tensor.Pool) (*checkpoint, error) {
	end := len(data) - crc32.Size
	if end <= 0 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, errTorn
	}
	magic, rest, _ := bytes.Cut(data[:end], []byte("\n"))
	if string(magic) != checkpointMagic {
		return nil, errs.New(codes.FailedPrecondition, "it starts with %.40q, and this version of Troupe reads only %q", magic, checkpointMagic)
	}
	if err := checkRoom(memory, len(data)); err != nil {
		return nil, err
	}
	c := new(checkpoint)
	header, rest, _ := bytes.Cut(rest, []byte("\n"))
	if err := json.Unmarshal(header, &c.checkpointHeader); err != nil || c.Step < 0 {
		return nil, errs.New(codes.DataLoss, "its header, %.200q, is not valid", header)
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
		return nil, errs.Invalid("it is not a whole vector of variants")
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

func (c *checkpoint) checkOrigin(want checkpointOrigin) error {
	switch {
	case c.Model != want.Model:
		return mismatch("is of another model: its graph or its first weights differ")
	case c.ID != want.ID:
		return mismatch("is of other steps: %q, and not %q", c.ID, want.ID)
	case c.Placement != want.Placement:
		return mismatch("has the placement %q, and not %q", c.Placement, want.Placement)
	}
	return nil
}

func (c *checkpoint) checkDevices(want []string) error {
	if !slices.Equal(c.Devices, want) {
		return mismatch("is for the devices %s, but the cluster has %s", wording.Choices(c.Devices), wording.Choices(want))
	}
	return nil
}

// originOf digests a model by its nodes, and not by its file, so that the form in which it is stored doesn't matter.
func originOf(m *Model, id string) (checkpointOrigin, error) {
	digest := sha256.New()
	digestNodes(digest, m.origin.def.GetNode())
	for _, function := range m.origin.def.GetLibrary().GetFunction() {
		fmt.Fprintf(digest, "%q\n", function.GetSignature().GetName())
		digestNodes(digest, function.GetNodeDef())
	}
	if m.origin.saved != nil {
		index, err := fs.ReadFile(m.origin.files, "variables/variables.index") // It has a checksum of each variable.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return checkpointOrigin{}, errs.From(err)
		}
		digest.Write(index)
	}
	return checkpointOrigin{fmt.Sprintf("%x", digest.Sum(nil)), id, m.origin.options.Placement.String()}, nil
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
