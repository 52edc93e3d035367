package wire

// This file draws the picture that answers a computer call with no result.

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"sync"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/winnow/winnow/internal/marker"
)

// noScreenshot returns the data URL of a picture that says that no result was
// recorded. Only a picture may answer a computer call, and a blank one would
// tell the model that the screen is blank.
var noScreenshot = sync.OnceValue(func() string {
	const marginPixels = 8
	face := basicfont.Face7x13
	picture := image.NewGray(image.Rect(0, 0, len(marker.NoResult)*face.Advance+2*marginPixels, face.Height+2*marginPixels))
	pen := font.Drawer{Dst: picture, Src: image.White, Face: face, Dot: fixed.P(marginPixels, marginPixels+face.Ascent)}
	pen.DrawString(marker.NoResult)

	var file bytes.Buffer
	_ = png.Encode(&file, picture) // which fails only for an empty picture
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(file.Bytes())
})
