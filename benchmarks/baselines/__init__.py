"""What a capable analyst would write for each job. They validate nothing and write values only."""
