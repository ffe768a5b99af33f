package troupe

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/tensortroupe/troupe/graph/feed"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/jsonfile"
	"github.com/tensortroupe/troupe/internal/textfile"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Plan is a list of steps to run in order on one loaded model, as a JSON file gives it.
type Plan struct {
	Model   string         `json:"model"`
	Cluster map[string]int `json:"cluster,omitempty"` // the tasks that the model's device names need, by job
	Devices int            `json:"devices,omitempty"` // CPU devices on each task
	Steps   []PlanStep     `json:"steps"`

	// Dir is the folder that relative paths start from.
	Dir string `json:"-"`
}

// PlanStep is a [Step] whose feeds have yet to be read.
type PlanStep struct {
	Name      string    `json:"name,omitempty"`
	Signature string    `json:"signature,omitempty"`
	Feeds     PlanFeeds `json:"feeds,omitempty"`
	Fetches   []string  `json:"fetches,omitempty"`
	Targets   []string  `json:"targets,omitempty"`
	Repeat    int       `json:"repeat,omitempty"` // how many times to run it; 0 means once
}

// PlanFeeds says where each input comes from, as [feed.Read] takes it: a file, such as
// x.npy or data.csv[a,b], or a value in JSON, such as 0.5 or [[1, 2]].
type PlanFeeds map[string]string

// UnmarshalJSON takes a value that is not a string as its own text.
func (f *PlanFeeds) UnmarshalJSON(data []byte) error {
	var values map[string]json.RawMessage
	if json.Unmarshal(data, &values) != nil {
		return errs.Invalid(`"feeds" must be an object, such as {"x": "x.npy"}, but is %.40s`, data)
	}
	*f = PlanFeeds{}
	for name, value := range values {
		compact, _ := json.Marshal(value) // It has been parsed.
		source := string(compact)
		_ = json.Unmarshal(value, &source) // Only a string changes it.
		(*f)[name] = source
	}
	return nil
}

// ReadPlan reads a plan's file.
func ReadPlan(path string) (*Plan, error) {
	p := &Plan{Dir: filepath.Dir(path)}
	text, err := textfile.Read(path)
	if err == nil {
		err = jsonfile.Decode(text, p, true)
	}
	if err == nil {
		err = p.check()
	}
	if err != nil {
		return nil, fmt.Errorf("plan %q: %w", path, err)
	}
	return p, nil
}

func (p *Plan) check() error {
	if p.Model == "" || len(p.Steps) == 0 {
		return errs.Invalid(`a plan needs a "model" and some "steps"`)
	}
	if p.Devices < 0 {
		return errs.Invalid("a task can't have %d devices", p.Devices)
	}
	for i, step := range p.Steps {
		if step.Repeat < 0 || step.Repeat > math.MaxInt32 {
			return errs.Invalid("step %d can't be repeated %d times", i, step.Repeat)
		}
	}
	return nil
}

// ModelPath returns where the model is.
func (p *Plan) ModelPath() string { return files.Resolve(p.Dir, p.Model) }

// ReadStepFor returns one of the steps, with its feeds read and given the types that a model takes.
// If the model is nil, arrays keep their types, and text gives int32, float32, bool or string.
func (p *Plan) ReadStepFor(model *Model, index int) (Step, error) {
	if index < 0 || index >= len(p.Steps) {
		return Step{}, errs.Invalid("the plan has no step %d: it has %d", index, len(p.Steps))
	}
	planned := p.Steps[index]
	step := Step{Signature: planned.Signature, Feeds: Tensors{}, Fetches: planned.Fetches, Targets: planned.Targets}
	for _, name := range slices.Sorted(maps.Keys(planned.Feeds)) {
		var spec tensor.Spec
		var err error
		if model != nil {
			if spec, err = model.impl.InputSpec(step.Signature, name); err != nil {
				return Step{}, err
			}
		}
		if step.Feeds[name], err = feed.Read(planned.Feeds[name], p.Dir, name, spec); err != nil {
			return Step{}, fmt.Errorf("feed %q from %.200q: %w", name, planned.Feeds[name], err)
		}
	}
	return step, nil
}
