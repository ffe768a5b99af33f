package troupe

// WriteInto is the part of Save that fills a folder, which a test can give a failing disk.
var WriteInto = (*Model).write
