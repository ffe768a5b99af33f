package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe"
)

// showPrints writes what the graph prints in this process. It drops the rest of the log, since run reports failures itself.
func showPrints(out io.Writer, progress *progressBar) troupe.Option {
	return troupe.WithLogger(zerolog.New(printFilter{out, progress}).Level(zerolog.InfoLevel))
}

type printFilter struct {
	out      io.Writer
	progress *progressBar
}

func (p printFilter) Write(line []byte) (int, error) {
	var event struct{ Stream, Message string }
	err := json.Unmarshal(line, &event)
	if event.Stream != "" {
		p.progress.hide()
		_, err = fmt.Fprintln(p.out, event.Message)
	}
	return len(line), err
}
