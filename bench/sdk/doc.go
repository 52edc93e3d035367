// Package sdk holds the set-up of each provider's SDK as docs/sdks.md shows it.
// Its tests run the real clients against package provider, and fail if the page
// and this code differ.
package sdk
