"""What people look at: drawings and pages."""
