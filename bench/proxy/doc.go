// Package proxy tests the built command "winnow proxy" against the loopback
// provider. The tests with the providers' own clients need Node.js, and
// "npm install" in this directory.
package proxy
