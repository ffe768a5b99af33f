package troupe

// WriteInto is the part of Save that fills a folder, which a test can give a failing disk.
var WriteInto = (*Model).write

// IsHoldingSteps reports whether a save is holding back the steps that change a model.
func IsHoldingSteps(m *Model) bool {
	gate := &m.current.Load().changes
	gate.mu.Lock()
	defer gate.mu.Unlock()
	return gate.hold != nil
}
