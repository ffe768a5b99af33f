package op

var ParseSignature = parseSignature
