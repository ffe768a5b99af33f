package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
)

// linkFlags say how links to other tasks are secured, and when they are given up.
type linkFlags struct {
	certificate, key, authority string
	timeouts                    actors.Timeouts
}

func (f *linkFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.certificate, "tls-cert", "", "use mutual TLS, with the certificate in this PEM `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "the certificate's key, as a PEM `FILE`")
	flags.StringVar(&f.authority, "tls-ca", "", "trust only the authorities in this PEM `FILE`")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key", "tls-ca")
	flags.DurationVar(&f.timeouts.Connect, "connect-timeout", 10*time.Second, "how long another task may take to start answering")
	flags.DurationVar(&f.timeouts.Silence, "silence", 2*time.Second, "how long a link may be silent before it counts as lost")
	flags.DurationVar(&f.timeouts.Lease, "lease", 10*time.Second, "how long a client's variables outlive its link")
}

func (f *linkFlags) read() (credentials *cluster.TLS, timeouts actors.Timeouts, err error) {
	if min(f.timeouts.Connect, f.timeouts.Silence, f.timeouts.Lease) < time.Millisecond {
		return nil, timeouts, errors.New("--connect-timeout, --silence and --lease must be at least 1ms")
	}
	if f.certificate+f.key+f.authority != "" {
		credentials, err = cluster.LoadTLS(f.certificate, f.key, f.authority)
	}
	return credentials, f.timeouts, err
}
