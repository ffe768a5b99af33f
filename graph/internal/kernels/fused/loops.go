package fused

// Each loop works in place on a whole number of rows.

func addRows(y, row []float32) {
	for ; len(y) > 0; y = y[len(row):] {
		out, i := y[:len(row)], 0
		for ; i+4 <= len(row); i += 4 {
			a, b := out[i:i+4:i+4], row[i:i+4:i+4]
			a[0], a[1], a[2], a[3] = a[0]+b[0], a[1]+b[1], a[2]+b[2], a[3]+b[3]
		}
		for ; i < len(row); i++ {
			out[i] += row[i]
		}
	}
}

func multiplyRows(y, row []float32) {
	for ; len(y) > 0; y = y[len(row):] {
		out, i := y[:len(row)], 0
		for ; i+4 <= len(row); i += 4 {
			a, b := out[i:i+4:i+4], row[i:i+4:i+4]
			a[0], a[1], a[2], a[3] = a[0]*b[0], a[1]*b[1], a[2]*b[2], a[3]*b[3]
		}
		for ; i < len(row); i++ {
			out[i] *= row[i]
		}
	}
}

func normalizeRows(y, means, gains, offsets []float32) {
	means, offsets = means[:len(gains)], offsets[:len(gains)]
	for ; len(y) > 0; y = y[len(gains):] {
		for i, value := range y[:len(gains)] {
			y[i] = (value-means[i])*gains[i] + offsets[i]
		}
	}
}

func rectify(y []float32) {
	for i, value := range y {
		y[i] = max(value, 0)
	}
}

func rectifyToSix(y []float32) {
	for i, value := range y {
		y[i] = min(max(value, 0), 6)
	}
}

func leak(y []float32, slope float32) {
	slopes := [2]float32{slope, 1} // A branch on the sign would be mispredicted half the time.
	for i, value := range y {
		positive := 0
		if value > 0 {
			positive = 1
		}
		y[i] = value * slopes[positive]
	}
}
