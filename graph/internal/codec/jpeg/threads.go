package jpeg

// A scan's codes can only be read one after another. This file finds other work to do meanwhile.

// bandBlocks is about how many blocks one thread reads while another renders those before them.
const bandBlocks = 1500

// readAndRender reads a scan that holds the whole image, and renders all but its last band.
func (d *decoder) readAndRender(s *scan, out *output) error {
	r, err := d.beginScan(s)
	if err != nil {
		return err
	}
	band, complete := ceilDiv(bandBlocks, r.cols*len(r.mcu)), 0
	stages := func(_, stage int) {
		if stage == 0 {
			err = r.read(band)
		} else {
			out.render(out.done, complete)
		}
	}
	for err = r.read(band); err == nil && r.row < r.rows; out.done = complete {
		complete = d.completeRows()
		if aborted := d.c.Each(2, stages); aborted != nil {
			return aborted
		}
	}
	return err
}

// maxPostponed bounds the tables that wait with their scans.
const maxPostponed = 32

// readScans reads all of a file's scans into the components' blocks. It postpones those of AC coefficients
// whose data have been taken whole, so that threads can read those of different components at once.
func (d *decoder) readScans(s *scan) (err error) {
	var postponed []*scanReader
	catchUp := func() error {
		defer func() { postponed = nil }()
		return d.c.Each(len(d.components), func(_, i int) {
			for _, r := range postponed {
				if r.parts[0].component == &d.components[i] {
					_ = r.read(r.rows) // Only the source can fail, and the scan is done with that.
				}
			}
		})
	}
	var r *scanReader
	for s != nil {
		own := *d
		if r, err = own.beginScan(s); err != nil {
			return err
		}
		canWait := s.first > 0 && !d.arithmetic && d.restartInterval == 0 && own.marker != 0
		if len(postponed) == maxPostponed || s.first > 0 && !canWait { // A scan of DC coefficients shares none with those that wait.
			if err := catchUp(); err != nil {
				return err
			}
		}
		if canWait {
			postponed = append(postponed, r)
		} else if err := r.read(r.rows); err != nil {
			return err
		}
		*d = own
		d.commit()
		if s, err = d.nextScan(); err != nil {
			return err
		}
	}
	err = catchUp()
	d.lastGoodRow = r.lastGoodRow
	return err
}
