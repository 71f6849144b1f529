package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
)

func Example() {
	ctx := context.Background()
	prepared, err := client.Prepare(job.Spec{
		Each:    []string{"scenes/*.tif"},
		Out:     []string{"clean/{/}"},
		Command: []string{"sinope", "image", "denoise", "{}", "{out}"},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer prepared.Close()

	grid, err := client.New([]string{"alpha", "beta"}, os.Getenv("SINOPE_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	defer grid.Close()
	status, err := grid.Submit(ctx, prepared, "")
	if err != nil {
		log.Fatal(err)
	}
	got, err := grid.Fetch(ctx, status.ID, client.FetchOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("job %d is %s, with %d files in %s\n", status.ID, got.Status.State, got.Files, got.Dir)
}

func ExamplePrepare() {
	prepared, err := client.Prepare(job.Spec{Array: "0-20:10", Command: []string{"simulate", "--seed", "{}"}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer prepared.Close()
	for task, err := range prepared.Tasks() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(task.Args)
	}
	// Output:
	// [simulate --seed 0]
	// [simulate --seed 10]
	// [simulate --seed 20]
}
