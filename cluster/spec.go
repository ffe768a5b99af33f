package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/jsonfile"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// maxTasks is the most tasks that a job can have.
const maxTasks = 1 << 16

// evaluatorJob is the one job that TensorFlow lets a task have though its cluster lacks it.
const evaluatorJob = "evaluator"

// Spec lists the "host:port" address of each task of each job. An empty address leaves a task number unused.
type Spec map[string][]string

// ParseConfig reads TF_CONFIG's JSON. It fills in Spec, and Job and Task if they are given:
//
//	{"cluster": {"worker": ["10.0.0.1:2222", "10.0.0.2:2222"]}, "task": {"type": "worker", "index": 0}}
func ParseConfig(data []byte) (Config, error) {
	var file struct {
		Cluster map[string]json.RawMessage `json:"cluster"`
		Task    struct {
			Type  string `json:"type"`
			Index any    `json:"index"` // Launchers often fill it in as a string.
		} `json:"task"`
	}
	if err := jsonfile.Decode(data, &file, false); err != nil {
		return Config{}, err
	}
	index, err := strconv.Atoi(strings.TrimSpace(fmt.Sprint(file.Task.Index)))
	if err != nil && file.Task.Index != nil {
		return Config{}, errs.Invalid(`"task.index" must be a whole number, not %q`, fmt.Sprint(file.Task.Index))
	}
	config := Config{Spec: Spec{}, Job: strings.TrimSpace(file.Task.Type), Task: index}
	for _, job := range slices.Sorted(maps.Keys(file.Cluster)) {
		addresses, ok := parseAddresses(file.Cluster[job])
		if !ok {
			return Config{}, errs.Invalid(`job %q must be a list of addresses, or an object such as {"0": "host:port"}`, job)
		}
		config.Spec[job] = addresses
	}
	return config, config.Spec.check()
}

func parseAddresses(data json.RawMessage) (addresses []string, ok bool) {
	if json.Unmarshal(data, &addresses) != nil {
		var sparse map[int32]string
		err := json.Unmarshal(data, &sparse)
		if addresses, ok = dense(sparse); err != nil || !ok {
			return nil, false
		}
	}
	for i, address := range addresses {
		addresses[i] = strings.TrimSpace(address)
	}
	return addresses, true
}

func (s Spec) check() error {
	members := s.members()
	if len(members) == 0 {
		return errs.Invalid(`the cluster has no task; it should look like {"cluster": {"worker": ["127.0.0.1:2222"]}}`)
	}
	owners := map[string]device.Name{}
	for _, m := range members {
		job := m.Task.Job()
		if name, err := device.Parse("/job:" + job); err != nil || name.Job() != job || job == clientJob {
			return errs.Invalid("%q can't be the name of a job: use a letter followed by letters, digits and underscores, and avoid the reserved name %q", job, clientJob)
		}
		_, port, err := net.SplitHostPort(m.Address)
		if _, notNumber := strconv.ParseUint(port, 10, 16); err != nil || notNumber != nil {
			return errs.Invalid("the address of %v must be HOST:PORT, but is %q", m.Task, m.Address)
		}
		if other, taken := owners[m.Address]; taken {
			return errs.Invalid("%v and %v have the same address, %s", other, m.Task, m.Address)
		}
		owners[m.Address] = m.Task
	}
	return nil
}

// FromServerDef is [ParseConfig] for the message that TensorFlow's servers take.
func FromServerDef(def *tfpb.ServerDef) (Config, error) {
	config := Config{Spec: Spec{}, Job: def.GetJobName(), Task: int(def.GetTaskIndex())}
	for _, job := range def.GetCluster().GetJob() {
		addresses, ok := dense(job.GetTasks())
		if !ok {
			return Config{}, errs.Invalid("the tasks of job %q must be numbered from 0 to %d", job.GetName(), maxTasks-1)
		}
		config.Spec[job.GetName()] = addresses
	}
	return config, config.Spec.check()
}

func dense(sparse map[int32]string) (addresses []string, ok bool) {
	for _, index := range slices.Sorted(maps.Keys(sparse)) {
		if index < 0 || index >= maxTasks {
			return nil, false
		}
		addresses = append(append(addresses, make([]string, int(index)-len(addresses))...), sparse[index])
	}
	return addresses, true
}

// admitEvaluator makes a task that is outside its cluster a client, or a member if it has an address to listen on.
func (c *Config) admitEvaluator() error {
	if c.Task < 0 || c.Task >= maxTasks {
		return errs.Invalid("an evaluator's index must be from 0 to %d, not %d", maxTasks-1, c.Task)
	}
	if c.Listen == "" {
		c.Job = ""
		return nil
	}
	spec := Spec{}
	maps.Copy(spec, c.Spec)
	c.Spec, spec[evaluatorJob] = spec, append(make([]string, c.Task), c.Listen)
	return nil
}

// Members returns the cluster as a client on the given task sees it: with that task first, if it is a member.
func (s Spec) Members(client device.Name) ([]actors.Member, error) {
	members := s.members()
	if own := slices.IndexFunc(members, func(m actors.Member) bool { return m.Task == client }); own > 0 {
		members = slices.Concat(members[own:own+1], members[:own], members[own+1:])
	}
	return members, s.check()
}

// members returns the tasks, starting with where unplaced nodes belong: the chief first, and parameter servers last.
func (s Spec) members() []actors.Member {
	rank := map[string]int{"chief": -1, "master": -1, "ps": 1}
	var members []actors.Member
	for _, job := range slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Or(rank[a]-rank[b], strings.Compare(a, b)) }) {
		for index, address := range s[job] {
			if address != "" {
				members = append(members, actors.Member{Task: device.Task(job, index), Address: address})
			}
		}
	}
	return members
}

func (s Spec) address(job string, task int) (string, error) {
	addresses, ok := s[job]
	if !ok {
		return "", errs.Invalid("the cluster has no job %q; it has %s", job, wording.Keys(s))
	}
	if task < 0 || task >= len(addresses) || addresses[task] == "" {
		var tasks []string
		for index, address := range addresses {
			if address != "" {
				tasks = append(tasks, strconv.Itoa(index))
			}
		}
		return "", errs.Invalid("job %q has no task %d; it has %s", job, task, wording.Choices(tasks))
	}
	return addresses[task], nil
}
