package op

import (
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// DeviceType is a kind of device other than the CPU. Each task whose registry has
// it has one such device. Its tensors are in the task's memory, as a CPU's are.
type DeviceType struct {
	Name string // as in /device:NAME:0
	// Kernels are the factories for registered ops, by the op's name. Constants,
	// transfers, control flow and the like need none.
	Kernels map[string]func(*Node) (Kernel, error)
}

// AddDeviceType registers a type of device, or nothing if there is an error.
func (r *Registry) AddDeviceType(kind DeviceType) error {
	if name, err := device.Parse("/device:" + kind.Name + ":0"); err != nil || name.Type() != kind.Name {
		return errs.Invalid("%q can't be the name of a device type, which is a word such as NPU", kind.Name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if kind.Name == device.CPU || slices.Contains(r.deviceTypes, kind.Name) {
		return errs.New(codes.AlreadyExists, "device type %q is already registered", kind.Name)
	}
	extended := make(map[string]*Def, len(kind.Kernels))
	for _, name := range slices.Sorted(maps.Keys(kind.Kernels)) {
		switch {
		case r.defs[name] == nil:
			return errs.New(codes.NotFound, "device type %q has a kernel for op %q, which is not registered", kind.Name, name)
		case kind.Kernels[name] == nil:
			return errs.Invalid("device type %q has a nil kernel for op %q", kind.Name, name)
		}
		extended[name] = r.defs[name].withKernel(kind.Name, kind.Kernels[name])
	}
	r.put(extended)
	r.deviceTypes = append(slices.Clip(r.deviceTypes), kind.Name)
	return nil
}

// DeviceTypes returns the names of the types that have been added, in that order.
func (r *Registry) DeviceTypes() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clone(r.deviceTypes)
}

// withKernel returns a copy, since registries share their definitions. Its Kernel chooses by the node's device.
func (d *Def) withKernel(kind string, factory func(*Node) (Kernel, error)) *Def {
	extended := *d
	extended.Replay = nil // It stands for the CPU's kernel only.
	extended.deviceTypes, extended.lacksCPU = append(slices.Clip(d.deviceTypes), kind), !d.RunsOn(device.CPU)
	extended.Kernel = func(n *Node) (Kernel, error) {
		switch name, _ := device.Parse(n.Device); {
		case name.Type() == kind:
			kernel, err := factory(n)
			return subnormal.Exempt(kernel), err
		case d.Kernel == nil:
			return nil, errs.New(codes.Unimplemented, "op %q has kernels only for devices of type %q", d.Proto.GetName(), extended.deviceTypes)
		}
		return d.Kernel(n)
	}
	return &extended
}

// RunsOn reports whether a device of this type can run the op.
func (d *Def) RunsOn(kind string) bool {
	return kind == device.CPU && d.Kernel != nil && !d.lacksCPU || slices.Contains(d.deviceTypes, kind) || d.portable
}

// CheckDevice returns an error if the node is on a registered type of device that can't run it.
func (n *Node) CheckDevice() error {
	name, err := device.Parse(n.Device)
	if kind := name.Type(); kind != device.CPU && kind != "" && !n.Def.RunsOn(kind) {
		return errs.Invalid("op %s has no kernel for devices of type %s", n.Def.Proto.GetName(), kind)
	}
	return err
}
