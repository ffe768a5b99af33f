package chaos

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/textfile"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Scenario is the faults of one run, and the settings that they fire under.
type Scenario struct {
	// These tell the command what to run, and on how many workers. A [Lab] has its own workload, and ignores them.
	Workload string `yaml:"workload,omitempty"`
	Plan     string `yaml:"plan,omitempty"`
	Tasks    int    `yaml:"tasks,omitempty"`

	Seed    uint64        `yaml:"seed,omitempty"`    // decides every chance, and in a simulation the order of all events
	Timeout time.Duration `yaml:"timeout,omitempty"` // a deadline for each step
	Latency time.Duration `yaml:"latency,omitempty"` // a simulated message takes from this to twice this; by default 100 µs
	Gbps    float64       `yaml:"gbps,omitempty"`    // the gigabits a second of each simulated connection; by default 10

	Faults []Fault `yaml:"faults"`

	lines map[string]int // of its file's keys
}

// Line returns where the scenario's file has a key such as "workload", or 0.
func (s Scenario) Line(key string) int { return s.lines[key] }

// Limits on a scenario.
const (
	maxFaults    = 1000
	maxFileBytes = 1 << 20
	minGbps      = 0.001
	maxLatency   = time.Second
)

// ReadScenario reads a YAML file. A relative Plan starts from that file's folder.
func ReadScenario(path string) (Scenario, error) {
	file, err := os.Open(path)
	if err != nil {
		return Scenario{}, fmt.Errorf("scenario: %w", errs.From(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	var s Scenario
	if err == nil {
		s, err = ParseScenario(data)
	}
	if err != nil {
		return Scenario{}, fmt.Errorf("scenario %q: %w", path, err)
	}
	if s.Plan != "" {
		s.Plan = files.Resolve(filepath.Dir(path), s.Plan)
	}
	return s, nil
}

// ParseScenario reads YAML. A mistake names its line, whether it is found here or when the scenario is run.
func ParseScenario(data []byte) (s Scenario, err error) {
	if len(data) > maxFileBytes {
		return s, errs.Invalid("the scenario is over the limit of %d bytes", maxFileBytes)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return s, err
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return s, errs.Invalid("the scenario is empty")
	} else if err != nil {
		return s, errs.Invalid("%s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if more := new(yaml.Node); !errors.Is(decoder.Decode(more), io.EOF) {
		return s, errs.Invalid("line %d: there is more after the end of the scenario", max(more.Line, 1))
	}
	if err := decodeFields(document.Content[0], reflect.ValueOf(&s).Elem()); err != nil {
		return s, err
	}
	s.lines = map[string]int{}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		s.lines[pair[0].Value] = pair[0].Line
	}
	return s, nil
}

var zeroMeansDefault = []string{"count", "probability", "latency", "gbps"}

// decodeFields fills in a struct key by key, so that a mistake can be put in the file's own terms.
func decodeFields(node *yaml.Node, target reflect.Value) error {
	fields := map[string]reflect.Value{}
	for field, value := range target.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" {
			fields[key] = value
		}
	}
	if node.Kind != yaml.MappingNode {
		return errs.Invalid("line %d: there should be keys with values here; the keys are %s", node.Line, wording.Keys(fields))
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		field, ok := fields[key.Value]
		switch {
		case !ok:
			return errs.Invalid("line %d: unknown key %q; the keys are %s", key.Line, key.Value, wording.Keys(fields))
		case seen[key.Value]:
			return errs.Invalid("line %d: %q is given twice; to start another fault, put a dash before it", key.Line, key.Value)
		}
		seen[key.Value] = true
		if err := decodeField(key.Value, value, field.Addr().Interface()); err != nil {
			return err
		}
		if field.IsZero() && slices.Contains(zeroMeansDefault, key.Value) {
			return errs.Invalid("line %d: %q must be above 0; leave the key out to use the default", key.Line, key.Value)
		}
		if s, ok := target.Interface().(Scenario); ok {
			if err := s.checkSettings(); err != nil {
				return fmt.Errorf("line %d: %w", key.Line, err)
			}
		}
	}
	return nil
}

func decodeField(key string, node *yaml.Node, target any) error {
	want := "a whole number"
	switch target := target.(type) {
	case *[]Fault:
		if node.Kind != yaml.SequenceNode && node.Tag != "!!null" {
			return errs.Invalid("line %d: %q must be a list, with a dash before each", node.Line, key)
		}
		for _, item := range node.Content {
			f := Fault{line: item.Line}
			if err := decodeFields(item, reflect.ValueOf(&f).Elem()); err != nil {
				return err
			}
			*target = append(*target, f)
		}
		return nil
	case *time.Duration:
		var err error
		if *target, err = time.ParseDuration(strings.ReplaceAll(node.Value, " ", "")); err == nil {
			return nil
		}
		return errs.Invalid("line %d: %q must be a time with its unit, such as 50ms or 3s, not %q", node.Line, key, node.Value)
	case *float64:
		want = "a number"
	case *string, *Action:
		want = "one word, or text in quotes"
	}
	isFraction := node.Tag == "!!float" && want == "a whole number"
	if node.Kind != yaml.ScalarNode || node.Tag == "!!null" || isFraction || node.Decode(target) != nil {
		return errs.Invalid("line %d: %q must be %s", node.Line, key, want)
	}
	return nil
}

// checkSettings returns the first mistake that is in no single fault.
func (s Scenario) checkSettings() error {
	switch {
	case len(s.Faults) > maxFaults:
		return errs.Invalid("a scenario can have %d faults, not %d", maxFaults, len(s.Faults))
	case s.Timeout < 0:
		return errs.Invalid(`"timeout" can't be negative`)
	case s.Latency < 0 || s.Latency > maxLatency:
		return errs.Invalid(`"latency" can't be negative, or over %v`, maxLatency)
	case s.Gbps != 0 && !(s.Gbps >= minGbps):
		return errs.Invalid(`"gbps" must be at least %v`, minGbps)
	}
	return nil
}

// checked returns a copy that spells its tasks in short, or the first mistake.
func (s Scenario) checked(tasks []string) (Scenario, error) {
	if err := s.checkSettings(); err != nil {
		return s, err
	}
	s.Faults = slices.Clone(s.Faults)
	for i := range s.Faults {
		if err := s.Faults[i].check(tasks); err != nil {
			return s, fmt.Errorf("%s: %w", s.Faults[i].origin(i), err)
		}
	}
	return s, nil
}

func (f *Fault) origin(index int) string {
	if f.line > 0 {
		return fmt.Sprint("line ", f.line)
	}
	return fmt.Sprint("fault ", index)
}

// String returns the fault as a scenario's file would have it, on one line.
func (f Fault) String() string {
	var node yaml.Node
	_ = node.Encode(f) // Every field can be encoded.
	node.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(&node)
	return strings.TrimSpace(string(text))
}

// String returns the scenario as the text of its file.
func (s Scenario) String() string {
	faults := s.Faults
	s.Faults = nil
	head, _ := yaml.Marshal(s) // Every field can be encoded.
	if len(faults) == 0 {
		return string(head)
	}
	text := strings.TrimSuffix(string(head), " []\n") + "\n"
	for _, f := range faults {
		text += "  - " + f.String() + "\n"
	}
	return text
}
