package troupe

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/jsonfile"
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

// PlanStep is a [Step] whose feeds are in files.
type PlanStep struct {
	Name      string            `json:"name,omitempty"`
	Signature string            `json:"signature,omitempty"`
	Feeds     map[string]string `json:"feeds,omitempty"` // each is FILE.npy or FILE.npz[KEY]
	Fetches   []string          `json:"fetches,omitempty"`
	Targets   []string          `json:"targets,omitempty"`
	Repeat    int               `json:"repeat,omitempty"` // how many times to run it; 0 means once
}

// ReadPlan reads a plan's file.
func ReadPlan(path string) (*Plan, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("plan: %w", errs.From(err))
	}
	p := &Plan{Dir: filepath.Dir(path)}
	if err = jsonfile.Decode(data, p, true); err == nil {
		err = p.check()
	}
	if err != nil {
		return nil, fmt.Errorf("plan %q: %w", path, err)
	}
	return p, nil
}

func (p *Plan) check() error {
	if p.Model == "" || len(p.Steps) == 0 {
		return errs.Invalid(`it needs a "model" and some "steps"`)
	}
	if p.Devices < 0 {
		return errs.Invalid("a task can't have %d devices", p.Devices)
	}
	for i, step := range p.Steps {
		if step.Repeat < 0 {
			return errs.Invalid("step %d can't be repeated %d times", i, step.Repeat)
		}
	}
	return nil
}

// ModelPath returns where the model is.
func (p *Plan) ModelPath() string { return p.resolve(p.Model) }

func (p *Plan) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Dir, path)
}

// ReadStep returns one of the steps, with its feeds read.
func (p *Plan) ReadStep(index int) (Step, error) {
	if index < 0 || index >= len(p.Steps) {
		return Step{}, errs.Invalid("the plan has no step %d: it has %d", index, len(p.Steps))
	}
	planned := p.Steps[index]
	step := Step{Signature: planned.Signature, Feeds: Tensors{}, Fetches: planned.Fetches, Targets: planned.Targets}
	for _, name := range slices.Sorted(maps.Keys(planned.Feeds)) {
		var err error
		if step.Feeds[name], err = p.readFeed(planned.Feeds[name], name); err != nil {
			return Step{}, fmt.Errorf("feed %q from %q: %w", name, planned.Feeds[name], errs.From(err))
		}
	}
	return step, nil
}

// readFeed takes an archive's member to have the feed's own name, unless the source gives a key.
func (p *Plan) readFeed(source, key string) (*tensor.Tensor, error) {
	if path, member, ok := strings.Cut(source, ".npz["); ok && strings.HasSuffix(member, "]") {
		source, key = path+".npz", strings.TrimSuffix(member, "]")
	}
	file, err := os.Open(p.resolve(source))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if !strings.HasSuffix(source, ".npz") {
		return npy.Read(file)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return npy.ReadMember(file, info.Size(), key)
}
