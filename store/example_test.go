package store_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/store"
)

func ExampleSession_Fit() {
	ctx := context.Background()
	db := &store.InMemory{} // or one from package sqlite or postgres
	session, err := store.Open(ctx, db, store.Key{Namespace: "shop", User: "ann", ID: "chat-1"})
	if err != nil {
		log.Fatal(err)
	}
	history := []winnow.Message{winnow.User("My order is 4417."), winnow.Assistant("Noted."), winnow.User("Where is it?")}
	res, err := session.Fit(ctx, winnow.SlidingWindow{Keep: 1}, history, winnow.Options{Budget: 1000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(res.Messages), "message to send")
	fmt.Println(session.Recall(ctx, history[0].Ref()))
	// Output:
	// 1 message to send
	// My order is 4417. <nil>
}

func ExampleSession_View() {
	ctx, db := context.Background(), &store.InMemory{}
	for _, question := range []string{"One?", "Two?", "Three?"} {
		// A server keeps nothing between requests.
		session, err := store.Open(ctx, db, store.Key{User: "ann", ID: "chat-1"})
		if err != nil {
			log.Fatal(err)
		}
		if err := session.Append(ctx, winnow.User(question)); err != nil {
			log.Fatal(err)
		}
		res, err := session.View(ctx, winnow.Auto{}, winnow.Options{Model: "gpt-4o"})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(res.Messages))
		if err := session.Append(ctx, winnow.Assistant("The model's reply.")); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 1
	// 3
	// 5
}

func ExampleCatalog() {
	ctx, db := context.Background(), &store.InMemory{}
	for _, user := range []string{"ann", "bob"} {
		session, err := store.Open(ctx, db, store.Key{Namespace: "shop", User: user, ID: "chat-1"})
		if err != nil {
			log.Fatal(err)
		}
		if err := session.Append(ctx, winnow.User("Hello")); err != nil {
			log.Fatal(err)
		}
	}
	// Sessions that have been idle for 90 days, and then all that is Ann's.
	fmt.Println(db.Delete(ctx, store.Filter{Namespace: "shop", AllUsers: true, Kind: store.KindSession, Before: time.Now().AddDate(0, 0, -90)}))
	fmt.Println(db.Delete(ctx, store.Filter{Namespace: "shop", User: "ann", Everything: true}))
	fmt.Println(store.Users(ctx, db, "shop"))
	// Output:
	// 0 <nil>
	// 1 <nil>
	// [bob] <nil>
}

func ExampleFiles() {
	dir, err := os.MkdirTemp("", "evicted")
	if err != nil {
		log.Fatal(err)
	}
	history := []winnow.Message{winnow.User("Fix the build.")}
	for i := range 8 {
		id := fmt.Sprint("call", i)
		history = append(history, winnow.ToolCall(id, "bash", `{"command":"make"}`), winnow.ToolResult(id, fmt.Sprintln("run", i)+strings.Repeat("compiling\n", 100)))
	}
	res, err := winnow.ApplyStrategy(context.Background(), winnow.Evict{Route: store.Files(dir)}, history, winnow.Options{Budget: 2000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Contains(res.Messages[2].Text(), "saved in "+dir+string(filepath.Separator)))
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	// Output: true
}
