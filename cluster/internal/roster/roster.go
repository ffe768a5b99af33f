// Package roster turns lists of who claims which task into a client's view of a cluster.
package roster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// DefaultWait is how long a cluster may take to be complete, unless its client says otherwise.
const DefaultWait = 10 * time.Second

// maxTasks is the most tasks that a job can have.
const maxTasks = 1 << 16

// Task is a job's name and an index in it.
type Task struct {
	Job   string
	Index int
}

// String spells a task as "worker/0".
func (t Task) String() string { return t.Job + "/" + strconv.Itoa(t.Index) }

// Claim says that a task is at an address.
type Claim struct {
	Task
	Address string
}

// Parse reads a task as [Task.String] spells it, and reports whether its claim is valid.
func Parse(task, address string) (Claim, bool) {
	job, index, _ := strings.Cut(task, "/")
	number, _ := strconv.Atoi(index) // The comparison catches what is not a number.
	claim := Claim{Task{job, number}, address}
	return claim, claim.String() == task && claim.Check() == nil
}

// Check says why a claim could not be part of a cluster.
func (c Claim) Check() error {
	if c.Index < 0 || c.Index >= maxTasks {
		return errs.Invalid("the tasks of job %q must be numbered from 0 to %d, not %d", c.Job, maxTasks-1, c.Index)
	}
	_, err := specOf(map[Task]string{c.Task: c.Address}).Members(device.Name{})
	return err
}

func specOf(addresses map[Task]string) cluster.Spec {
	spec := cluster.Spec{}
	for task, address := range addresses {
		list := spec[task.Job]
		list = append(list, make([]string, max(task.Index+1-len(list), 0))...)
		list[task.Index], spec[task.Job] = address, list
	}
	return spec
}

// Watch reports all the claims, at first and whenever they may have changed, until the context ends.
// It then returns why its last try failed, if it did.
type Watch func(ctx context.Context, report func([]Claim)) error

// Discover returns a discovery of so many tasks of each job. With no counts, it
// takes every task that comes, and the cluster is complete with the first. Errors name the source of the claims.
func Discover(source string, watch Watch, counts map[string]int, wait time.Duration) cluster.Discovery {
	return func(ctx context.Context, update func(cluster.Spec)) error {
		for job, count := range counts {
			if count < 1 || count > maxTasks {
				return errs.Invalid("job %q must have from 1 to %d tasks, not %d", job, maxTasks, count)
			}
		}
		watching, cancel := context.WithCancel(ctx)
		defer cancel()
		timeout := time.AfterFunc(wait, cancel)
		defer timeout.Stop()
		v := view{counts: counts}
		err := watch(watching, func(claims []Claim) {
			if v.apply(claims) {
				v.isComplete = v.isComplete || timeout.Stop()
				if v.isComplete {
					update(specOf(v.addresses))
				}
			}
		})
		switch {
		case err != nil && watching.Err() == nil:
			return err
		case v.isComplete:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%w while waiting for the tasks in %s", errs.From(context.Cause(ctx)), source)
		case v.addresses == nil:
			return errs.New(codes.Unavailable, "%s did not answer in %v: %v", source, wait, cmp.Or(err, watching.Err()))
		}
		return errs.New(codes.Unavailable, "after %v, %s has no registration, or more than one, for %s", wait, source, wording.Choices(v.missing()))
	}
}

// view is what a client knows of its cluster.
type view struct {
	counts     map[string]int
	addresses  map[Task]string // nil until the source has answered
	isComplete bool
}

// apply takes in the current claims, and reports whether there is a new cluster to hand on.
//
// Once the cluster is complete, a task whose claim has gone keeps its address until another
// task has it. The task may well be running: a source that fails drops claims too.
func (v *view) apply(claims []Claim) (changed bool) {
	addresses := undisputed(claims)
	taken := map[string]bool{}
	for task, address := range addresses {
		taken[address] = true
		if len(v.counts) > 0 && task.Index >= v.counts[task.Job] {
			delete(addresses, task)
		}
	}
	if !v.isComplete {
		v.addresses = addresses
		return len(v.missing()) == 0
	}
	for task, address := range v.addresses {
		if addresses[task] == "" && !taken[address] {
			addresses[task] = address
		}
	}
	changed, v.addresses = !maps.Equal(addresses, v.addresses), addresses
	return changed && len(addresses) > 0
}

// undisputed leaves out claims that share a task or an address, as a dead member's can with its successor's.
func undisputed(claims []Claim) map[Task]string {
	distinct, byTask, byAddress := map[Claim]bool{}, map[Task]int{}, map[string]int{}
	for _, claim := range claims {
		if !distinct[claim] {
			distinct[claim] = true
			byTask[claim.Task]++
			byAddress[claim.Address]++
		}
	}
	addresses := map[Task]string{}
	for claim := range distinct {
		if byTask[claim.Task] == 1 && byAddress[claim.Address] == 1 {
			addresses[claim.Task] = claim.Address
		}
	}
	return addresses
}

func (v *view) missing() (names []string) {
	for _, job := range slices.Sorted(maps.Keys(v.counts)) {
		for index := range v.counts[job] {
			if v.addresses[Task{job, index}] == "" {
				names = append(names, device.Task(job, index).String())
			}
		}
	}
	if len(v.counts)+len(v.addresses) == 0 {
		return []string{"any task"}
	}
	return names
}
