package main

import (
	"strings"
	"testing"
	"time"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestOnlyALongPlanOnATerminalShowsABar(t *testing.T) {
	var screen strings.Builder
	m := newProgressBar(&screen, 4)
	m.due = time.Time{}
	m.advance()
	m.terminal, m.due = &screen, time.Now().Add(time.Hour)
	m.advance()
	m.hide()
	expect.Equal(t, "the output to a file, and at the start", screen.String(), "")

	m.due = time.Time{}
	m.advance()
	expect.Contains(t, screen.String(), "75%", "3/4")
	screen.Reset()
	m.hide()
	expect.Equal(t, "whether the line is blanked", screen.Len() > 0 && strings.TrimSpace(screen.String()) == "", true)
}
