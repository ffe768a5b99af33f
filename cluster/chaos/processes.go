package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tensortroupe/troupe/cluster"
)

// processes are the nodes that an experiment has started. Its caller keeps all but lastWords from overlapping.
type processes struct {
	command []string
	dir     string // has the cluster's file, and a log for each task
	spec    cluster.Spec
	running map[string]*process
}

type process struct {
	*exec.Cmd
	isFrozen bool
}

func newProcesses(command []string, w *Workload) (_ *processes, err error) {
	p := &processes{spec: cluster.Spec{}, running: map[string]*process{}}
	for job, count := range w.Cluster {
		for range count {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, err
			}
			defer listener.Close()
			p.spec[job] = append(p.spec[job], listener.Addr().String())
		}
	}
	if p.dir, err = os.MkdirTemp("", "troupe-chaos-"); err != nil {
		return nil, err
	}
	file := filepath.Join(p.dir, "cluster.json")
	p.command = slices.Concat(command, []string{"--allow-faults", "--log-level", "warn", "--cluster", file, "--devices", strconv.Itoa(max(w.Devices, 1))})
	for flag, timeout := range map[string]time.Duration{"--connect-timeout": w.Timeouts.Connect, "--silence": w.Timeouts.Silence, "--lease": w.Timeouts.Lease} {
		if timeout > 0 {
			p.command = append(p.command, flag, timeout.String())
		}
	}
	for _, dir := range slices.AppendSeq(slices.Clone(w.Files), maps.Keys(w.readOnly)) {
		p.command = append(p.command, "--files", dir)
	}
	text, _ := json.Marshal(map[string]cluster.Spec{"cluster": p.spec}) // Strings can always be encoded.
	return p, os.WriteFile(file, text, 0o600)
}

func (p *processes) logOf(task string) string {
	return filepath.Join(p.dir, strings.ReplaceAll(task, ":", "-")+".log")
}

func (p *processes) start(task string) error {
	job, index, _ := strings.Cut(task, ":")
	log, err := os.Create(p.logOf(task))
	if err != nil {
		return err
	}
	defer log.Close()
	node := exec.Command(p.command[0], slices.Concat(p.command[1:], []string{"--job", job, "--task", index})...)
	node.Stderr = log
	if _, err := node.StdinPipe(); err != nil { // By its end, a node can tell that the experiment has died.
		return err
	}
	if err := node.Start(); err != nil {
		return fmt.Errorf("starting task %s: %w", task, err)
	}
	p.running[task] = &process{Cmd: node}
	return nil
}

func (p *processes) kill(task string) {
	if node := p.running[task]; node != nil {
		delete(p.running, task)
		_ = node.Process.Kill() // It may have exited.
		_ = node.Wait()
	}
}

func (p *processes) freeze(task string, isFrozen bool) error {
	node := p.running[task]
	if node == nil || node.isFrozen == isFrozen {
		return nil
	}
	node.isFrozen = isFrozen
	return suspend(node.Process, isFrozen)
}

// logTail returns what a task has logged, to follow an error. There may be no processes.
func (p *processes) logTail(task string) string {
	if p == nil {
		return ""
	}
	if log, _ := os.ReadFile(p.logOf(task)); len(log) > 0 {
		return fmt.Sprintf("; the node logged %.500q", bytes.TrimSpace(log))
	}
	return ""
}

func (p *processes) close() {
	if p != nil {
		for task := range p.running {
			p.kill(task)
		}
		os.RemoveAll(p.dir)
	}
}
